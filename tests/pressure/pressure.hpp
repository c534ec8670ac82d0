// What the pressure tests share. HIP_CALL throws where REQUIRE_OK asserts, so it is the one for
// other threads and for long loops.

#pragma once

// It repairs a macro of HIP's, and so comes before the standard library.
#include "tools/hip_calls.hpp"

#include <chrono>
#include <functional>
#include <string_view>
#include <vector>

#include "kernels.hpp"
#include "support.hpp"

namespace pressure {

using namespace test;

using Nodes = std::vector<hipGraphNode_t>;

// As skipOnStock, for a fault that only the stock of that ROCm has.
void skipOnStockOfRocm(int major, const char* fault);

// How long something that must happen may take. Only a failing case waits this long.
inline std::chrono::milliseconds patience;

// Whether the condition comes true before patience runs out.
bool eventually(const std::function<bool()>& condition);

// Otherwise fails, and ends the process: cleaning up behind a stuck GPU would hang as well.
void requireEventually(std::string_view what, const std::function<bool()>& condition);
void requireFinishes(hipStream_t stream, std::string_view what);

// Gives work that wrongly fails to wait the time to overtake. A busy machine can only hide a fault.
void allowOvertaking();

// A word of pinned memory, zero at first. Reading it waits for nothing.
class Word {
 public:
  Word();

  unsigned* address() const { return static_cast<unsigned*>(memory_.get()); }
  unsigned value() const { return __atomic_load_n(address(), __ATOMIC_ACQUIRE); }
  void set(unsigned value) const { __atomic_store_n(address(), value, __ATOMIC_RELEASE); }

 private:
  Owned<void*, hipHostFree> memory_;
};

// Launches one work-item.
template <class... Parameters>
void launch(hipStream_t stream, void (*kernel)(Parameters...),
            std::type_identity_t<Parameters>... values) {
  void* arguments[] = {static_cast<void*>(&values)...};
  HIP_CALL(hipLaunchKernel, reinterpret_cast<void*>(kernel), 1, 1, arguments, 0, stream);
}

// Launches addAfterGridBarrier, which adds kGridBlocks to the word.
inline constexpr unsigned kGridBlocks = 2;
void launchGrid(hipStream_t stream, const Word& word);

// Later work in `waiter` follows what `leader` has now.
void handOver(hipStream_t leader, hipEvent_t event, hipStream_t waiter);

// Streams that have each run a kernel, and so have whatever a runtime creates on first use.
std::vector<Stream> usedStreams(size_t count);

Stream maskedStream(uint32_t units);
Graph capture(hipStream_t stream, const std::function<void()>& work);

// Adds chains of kernels side by side, which each add one to the word. Returns their last nodes.
Nodes addBranches(hipGraph_t graph, const Nodes& after, unsigned branches, unsigned length,
                  const Word& word);

// A kernel, branches and a kernel, all of which add one to the word.
struct Fork {
  // Long enough for a runtime to give each branch a queue.
  static constexpr unsigned kLength = 8;

  Fork(unsigned branches, const Word& word);

  Graph graph = makeGraph();
  unsigned kernels;
};

}  // namespace pressure
