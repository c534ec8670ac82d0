// The driver's shared virtual memory (SVM): ordinary pages of the process, which GPUs use at the
// same addresses and which the driver may move into a GPU's memory and back.
//
// A location is a GPU's ordinal or hipCpuDeviceId. Ranges are not empty, and grow to whole pages.

#pragma once

#include "aql/signal.hpp"
#include "memory/hints.hpp"

namespace hipshot::memory::svm {

bool isSupported();
// Whether GPUs retry after a page fault (XNACK), and so reach pageable memory unprepared.
bool reachesPageableMemory();

// Memory that every GPU may use.
std::byte* allocate(size_t bytes);
void release(std::byte* address, size_t bytes);

// These throw hipErrorInvalidValue if the driver does not take the range.
void advise(const void* address, size_t bytes, hipMemoryAdvise advice, int location);
Hints hintsOf(const void* address, size_t bytes);

// A move of pages. The driver reports its location from the start, but it waits to be let go.
class Prefetch {
 public:
  Prefetch(const void* address, size_t bytes, int location);
  // Lets the pages move, and returns when they have.
  ~Prefetch();

  // Lets the pages move, and tells whether they have after a wait that only small moves fit in.
  bool endsSoon();

 private:
  aql::Signal mayStart_{1, aql::Signal::Kind::Interrupt};
  // Polled: ROCr's thread still uses an interrupt signal after it has changed its value, and by
  // then we may have destroyed it.
  aql::Signal ended_{1};
};

}  // namespace hipshot::memory::svm
