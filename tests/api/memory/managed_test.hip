// Managed memory and its hints, with and without the driver's shared virtual memory and XNACK.

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/mman.h>

#include <array>

#include "support.hpp"

namespace {

constexpr size_t kPage = 4096;

bool has(hipDeviceAttribute_t feature) {
  int value = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&value, feature, 0));
  return value != 0;
}

void requireSvm() {
  if (!has(hipDeviceAttributeManagedMemory)) SKIP("the driver has no shared virtual memory");
}

class ManagedPages {
 public:
  explicit ManagedPages(size_t count) {
    REQUIRE_OK(hipMallocManaged(memory_.out(), count * kPage));
  }
  char* at(size_t page) const { return static_cast<char*>(memory_.get()) + page * kPage; }

 private:
  test::Owned<void*, hipFree> memory_;
};

class PageablePage {
 public:
  PageablePage() { REQUIRE(word != MAP_FAILED); }
  ~PageablePage() { munmap(word, kPage); }

  unsigned* const word = static_cast<unsigned*>(
      mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

int ask(hipMemRangeAttribute attribute, const void* start, size_t pages = 1) {
  int value = 99;
  REQUIRE_OK(hipMemRangeGetAttribute(&value, sizeof value, attribute, start, pages * kPage));
  return value;
}

// What the driver has been told, whatever the runtime reports.
uint64_t askDriver(hsa_amd_svm_attribute_t attribute, void* page) {
  const auto get = reinterpret_cast<decltype(&hsa_amd_svm_attributes_get)>(
      dlsym(RTLD_DEFAULT, "hsa_amd_svm_attributes_get"));
  hsa_amd_svm_attribute_pair_t pair = {attribute, 0};
  REQUIRE(get(page, kPage, &pair, 1) == HSA_STATUS_SUCCESS);
  return pair.value;
}

void append(void* word, unsigned digit, hipStream_t stream = nullptr) {
  test::appendDigit<<<1, 1, 0, stream>>>(static_cast<unsigned*>(word), digit);
}

}  // namespace

TEST_CASE("a range reports the hints that all its pages share", "[managed]") {
  if (test::runsOnStock()) requireSvm();
  const ManagedPages pages(4);
  REQUIRE_OK(hipMemAdvise(pages.at(1) + 1, kPage, hipMemAdviseSetReadMostly, 0));
  CHECK(ask(hipMemRangeAttributeReadMostly, pages.at(1), 2) == 1);
  CHECK(ask(hipMemRangeAttributeReadMostly, pages.at(0), 2) == 0);
  CHECK(ask(hipMemRangeAttributeReadMostly, pages.at(2), 2) == 0);
  REQUIRE_OK(hipMemPrefetchAsync(pages.at(0), 4 * kPage, 0));
  REQUIRE_OK(hipMemPrefetchAsync(pages.at(0), kPage, hipCpuDeviceId));
  CHECK(ask(hipMemRangeAttributeLastPrefetchLocation, pages.at(0)) == hipCpuDeviceId);
  CHECK(ask(hipMemRangeAttributeLastPrefetchLocation, pages.at(1), 3) == 0);
  CHECK(ask(hipMemRangeAttributeLastPrefetchLocation, pages.at(0), 4) == hipInvalidDeviceId);

  REQUIRE_OK(hipMemAdvise(pages.at(0), kPage, hipMemAdviseSetAccessedBy, 0));
  std::array<int, 2> accessors{};
  REQUIRE_OK(hipMemRangeGetAttribute(accessors.data(), sizeof accessors,
                                     hipMemRangeAttributeAccessedBy, pages.at(0), kPage));
  CHECK(accessors == std::array{0, hipInvalidDeviceId});
}

TEST_CASE("advice and prefetches reach the driver, and end with the memory", "[managed]") {
  requireSvm();
  for (int round = 0; round < 2; ++round) {  // The second is likely to get the same pages.
    const ManagedPages pages(2);
    CHECK(askDriver(HSA_AMD_SVM_ATTRIB_READ_MOSTLY, pages.at(1)) == 0);
    REQUIRE_OK(hipMemAdvise(pages.at(1), 1, hipMemAdviseSetReadMostly, 0));
    REQUIRE_OK(hipMemAdvise(pages.at(1), 1, hipMemAdviseSetPreferredLocation, 0));
    REQUIRE_OK(hipMemPrefetchAsync(pages.at(1), 1, 0));
    REQUIRE_OK(hipDeviceSynchronize());
    CHECK(askDriver(HSA_AMD_SVM_ATTRIB_READ_MOSTLY, pages.at(1)) != 0);
    const uint64_t gpu = askDriver(HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, pages.at(1));
    CHECK(gpu != 0);
    CHECK(askDriver(HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION, pages.at(1)) == gpu);
    CHECK(askDriver(HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION, pages.at(0)) == 0);
  }
}

TEST_CASE("a prefetch takes its place in a stream without holding the caller up", "[managed]") {
  test::skipOnStock("waits for the stream");
  const ManagedPages pages(1);
  const test::Stream stream = test::makeStream();
  test::Gate gate(stream);
  append(pages.at(0), 1, stream);
  REQUIRE_OK(hipMemPrefetchAsync(pages.at(0), kPage, 0, stream));
  append(pages.at(0), 2, stream);
  CHECK(ask(hipMemRangeAttributeLastPrefetchLocation, pages.at(0)) == 0);
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(*reinterpret_cast<unsigned*>(pages.at(0)) == test::withDigit(1, 2));
}

TEST_CASE("pageable memory takes advice, which lets a GPU use it", "[managed]") {
  requireSvm();
  const PageablePage page;
  CHECK(ask(hipMemRangeAttributeAccessedBy, page.word) == hipInvalidDeviceId);
  CHECK(ask(hipMemRangeAttributeCoherencyMode, page.word) == hipMemRangeCoherencyModeFineGrain);
  REQUIRE_OK(hipMemAdvise(page.word, kPage, hipMemAdviseSetAccessedBy, 0));
  REQUIRE_OK(hipMemAdvise(page.word, kPage, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  REQUIRE_OK(hipMemAdvise(page.word, kPage, hipMemAdviseSetCoarseGrain, 0));
  CHECK(ask(hipMemRangeAttributeAccessedBy, page.word) == 0);
  CHECK(ask(hipMemRangeAttributePreferredLocation, page.word) == hipCpuDeviceId);
  CHECK(ask(hipMemRangeAttributeCoherencyMode, page.word) == hipMemRangeCoherencyModeCoarseGrain);
  append(page.word, 5);
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(*page.word == 5);
  CHECK(hipMemAdvise(reinterpret_cast<void*>(kPage), 1, hipMemAdviseSetReadMostly, 0) ==
        hipErrorInvalidValue);
}

TEST_CASE("only with XNACK does a GPU take pageable memory unprepared", "[managed]") {
  requireSvm();
  const PageablePage page;
  if (!has(hipDeviceAttributePageableMemoryAccess)) {
    CHECK(hipMemPrefetchAsync(page.word, kPage, 0) == hipErrorNotSupported);
    CHECK(hipStreamAttachMemAsync(nullptr, page.word, kPage, hipMemAttachGlobal) ==
          hipErrorInvalidValue);
    return;
  }
  append(page.word, 3);
  REQUIRE_OK(hipStreamAttachMemAsync(nullptr, page.word, kPage, hipMemAttachGlobal));
  REQUIRE_OK(hipMemPrefetchAsync(page.word, kPage, 0));
  CHECK(ask(hipMemRangeAttributeLastPrefetchLocation, page.word) == 0);
  REQUIRE_OK(hipMemcpy(page.word + 1, page.word, sizeof(unsigned), hipMemcpyDeviceToDevice));
  CHECK(page.word[1] == 3);
}
