// Priorities, masks, value accesses and blocking launches. The program stands between the runtime
// and ROCr, to see what each hardware queue is told.

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>

#include <catch2/generators/catch_generators.hpp>
#include <map>
#include <set>
#include <string>
#include <thread>

#include "digits.hpp"

using namespace test;

namespace {

using Mask = std::vector<uint32_t>;

std::map<const void*, hsa_amd_queue_priority_t> priorities;
std::map<const hsa_queue_t*, Mask> masks;

template <class Function>
Function* inRocr(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

__global__ void reportQueue(uintptr_t* queue) {
  constexpr size_t kQueueWord = 25;  // among the hidden arguments
  *queue = __builtin_bit_cast(const uintptr_t*, __builtin_amdgcn_implicitarg_ptr())[kQueueWord];
}

const hsa_queue_t* queueOf(hipStream_t stream) {
  const DeviceArray<uintptr_t> queue;
  reportQueue<<<1, 1, 0, stream>>>(queue.data());
  REQUIRE_OK(hipStreamSynchronize(stream));
  return reinterpret_cast<const hsa_queue_t*>(queue.read()[0]);
}

Stream maskedStream(const Mask& mask) {
  Stream stream;
  REQUIRE_OK(hipExtStreamCreateWithCUMask(stream.out(), mask.size(), mask.data()));
  return stream;
}

Mask maskOf(hipStream_t stream) {
  Mask mask(32);
  REQUIRE_OK(hipExtStreamGetCUMask(stream, mask.size(), mask.data()));
  return mask;
}

int unitsIn(const Mask& mask) {
  int units = 0;
  for (const uint32_t word : mask) units += __builtin_popcount(word);
  return units;
}

int multiprocessors() {
  int count = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, 0));
  return count;
}

uint64_t packetsInMaskedQueues() {
  const auto writeIndexOf =
      inRocr<decltype(hsa_queue_load_write_index_relaxed)>("hsa_queue_load_write_index_relaxed");
  uint64_t packets = 0;
  for (const auto& [queue, mask] : masks) packets += writeIndexOf(queue);
  return packets;
}

Exec captured(hipStream_t stream, const std::function<void()>& work) {
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  work();
  Graph graph;
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));
  return instantiate(graph);
}

}  // namespace

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t* queue, hsa_amd_queue_priority_t priority) {
  priorities[queue] = priority;
  return inRocr<decltype(hsa_amd_queue_set_priority)>(__func__)(queue, priority);
}

hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t* queue, uint32_t num_cu_mask_count,
                                       const uint32_t* cu_mask) {
  masks[queue].assign(cu_mask, cu_mask + num_cu_mask_count / 32);
  return inRocr<decltype(hsa_amd_queue_cu_set_mask)>(__func__)(queue, num_cu_mask_count, cu_mask);
}

TEST_CASE("streams of one priority share up to four queues of that priority") {
  const int priority = GENERATE(-1, 1);
  std::vector<Stream> streams(6);
  std::set<const hsa_queue_t*> queues;
  for (Stream& stream : streams) {
    REQUIRE_OK(hipStreamCreateWithPriority(stream.out(), hipStreamNonBlocking, priority));
    const hsa_queue_t* queue = queueOf(stream);
    queues.insert(queue);
    CHECK(priorities.at(queue) ==
          (priority < 0 ? HSA_AMD_QUEUE_PRIORITY_HIGH : HSA_AMD_QUEUE_PRIORITY_LOW));
  }
  CHECK(queues.size() == 4);
  CHECK(!priorities.contains(queueOf(makeStream())));
}

TEST_CASE("a masked stream has a queue of its own, with its mask") {
  const Stream first = maskedStream({0b0101});
  const Stream second = maskedStream({0b0010});
  const int computeUnitsEach = unitsIn(masks.at(queueOf(second)));
  CHECK(masks.at(queueOf(first))[0] == (computeUnitsEach == 1 ? 0b0101 : 0b110011));
  CHECK(masks.at(queueOf(second))[0] == (computeUnitsEach == 1 ? 0b0010 : 0b001100));
  CHECK(maskOf(first)[0] == 0b0101);
  CHECK(unitsIn(maskOf(first)) == 2);

  Stream refused;
  uint32_t word = 1;
  CHECK(hipExtStreamCreateWithCUMask(refused.out(), 0, &word) == hipErrorInvalidValue);
  CHECK(hipExtStreamCreateWithCUMask(refused.out(), 1, nullptr) == hipErrorInvalidValue);
  CHECK(hipExtStreamGetCUMask(first, 0, &word) == hipErrorInvalidValue);
}

TEST_CASE("no mask, an empty one and one that is too long all stand for the whole GPU") {
  skipOnStock("it gives the driver the mask unchecked");
  CHECK(unitsIn(maskOf(nullptr)) == multiprocessors());
  const Stream stream = maskedStream(GENERATE(Mask{0}, Mask(64, ~0U)));
  CHECK(maskOf(stream) == maskOf(nullptr));
  CHECK(unitsIn(masks.at(queueOf(stream))) % multiprocessors() == 0);
  CHECK(unitsIn(masks.at(queueOf(stream))) != 0);
}

TEST_CASE("a destroyed stream's queue serves the next mask") {
  skipOnStock("it makes a new queue each time");
  const hsa_queue_t* queue = queueOf(maskedStream({1}));
  const int computeUnitsEach = unitsIn(masks.at(queue));
  CHECK(queueOf(maskedStream({0b111})) == queue);
  CHECK(unitsIn(masks.at(queue)) == 3 * computeUnitsEach);
}

TEST_CASE("every branch of a graph stays under its stream's mask") {
  skipOnStock("branches run on queues without the mask");
  constexpr unsigned kBranches = 4;
  constexpr unsigned kLength = 20;
  const DeviceArray<unsigned> values(kBranches);
  const Graph graph = makeGraph();
  unsigned expected = 0;
  for (unsigned branch = 0; branch < kBranches; ++branch) {
    std::vector<hipGraphNode_t> last;
    expected = 0;
    for (unsigned digit = 0; digit < kLength; ++digit) {
      last = {addKernel(graph, last, appendDigit, values.data() + branch, digit)};
      expected = withDigit(expected, digit);
    }
  }
  const Exec exec = instantiate(graph);
  masks.clear();  // The queues of earlier cases are destroyed with their streams.
  const Stream stream = maskedStream({1});
  const uint64_t before = packetsInMaskedQueues();
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(packetsInMaskedQueues() - before >= uint64_t{kBranches} * kLength);
  CHECK(values.read() == std::vector(kBranches, expected));
}

TEST_CASE("a graph whose kernel needs its queue's address runs in a masked stream's order") {
  const Digits digits;
  const DeviceArray<uintptr_t> queue;
  const Graph graph = makeGraph();
  addKernel(graph, {addKernel(graph, {}, reportQueue, queue.data())}, appendDigit, digits.address(),
            2U);
  const Exec exec = instantiate(graph);
  const Stream stream = maskedStream({1});
  Gate gate(stream);
  digits.append(stream, 1);
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  digits.append(stream, 3);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(digits.value() == inOrder({1, 2, 3}));
  CHECK(queue.read()[0] != 0);
}

TEST_CASE("a value write is one kernel, behind a system release", "[aql]") {
  skipOnStock("the counts are hipshot's");
  const Stream stream = makeStream();
  const Digits digits;
  const DeviceArray<uint64_t> words(std::vector<uint64_t>(2, ~uint64_t{0}));
  const auto work = [&] {
    digits.append(stream, 1);
    REQUIRE_OK(hipStreamWriteValue32(stream, words.data(), 7, 0));
    REQUIRE_OK(hipStreamWriteValue64(stream, words.data() + 1, 0x1'0000'0002, 0));
    REQUIRE_OK(hipStreamWriteValue32(stream, digits.address(), 5, 0));
  };
  const bool isGraph = GENERATE(false, true);
  const Exec exec = captured(stream, work);
  queueOf(stream);  // ROCr loads code with packets of its own.
  const HipshotEmulatorCounters counts = countDuring([&] {
    isGraph ? static_cast<void>(hipGraphLaunch(exec, stream)) : work();
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(dispatchesOf(counts) == 4);
  CHECK(counts.barriers == (isGraph ? 0 : 1));
  CHECK(counts.systemReleases == 4);
  CHECK(digits.value() == 5);
  CHECK(words.read() == std::vector<uint64_t>{0xffff'ffff'0000'0007, 0x1'0000'0002});
}

TEST_CASE("a value wait holds up its stream until another writes the word") {
  skipOnStock("it waits in the queue, which the writer may share");
  const DeviceArray<unsigned> onGpu;
  const Digits onHost;
  unsigned* word = GENERATE(false, true) ? onGpu.data() : onHost.address();
  const Digits digits;
  const Stream waiter = makeStream();
  const Stream writer = makeStream();
  REQUIRE_OK(hipStreamWaitValue32(waiter, word, 9, hipStreamWaitValueEq));
  digits.append(waiter, 2);
  REQUIRE_OK(hipStreamWriteValue32(writer, word, 8, 0));
  REQUIRE_OK(hipStreamSynchronize(writer));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  digits.append(writer, 1);
  REQUIRE_OK(hipStreamWriteValue32(writer, word, 9, 0));
  REQUIRE_OK(hipStreamSynchronize(waiter));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("value waits and host functions run unprompted, however long the library has been idle") {
  const Stream stream = makeStream();
  const Digits word;
  const Digits digits;
  std::this_thread::sleep_for(std::chrono::milliseconds(GENERATE(150, 0)));
  REQUIRE_OK(hipStreamWaitValue32(stream, word.address(), 0, hipStreamWaitValueEq));
  REQUIRE_OK(digits.appendOnHost<1>(stream));
  digits.append(stream, 2);
  for (int tries = 0; tries < 10'000 && digits.value() != inOrder({1, 2}); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  CHECK(digits.value() == inOrder({1, 2}));
  REQUIRE_OK(hipStreamSynchronize(stream));
}

TEST_CASE("a list of external semaphores is checked, then refused") {
  const hipExternalSemaphoreWaitParams wait{};
  const hipExternalSemaphoreSignalParams signal{};
  CHECK(hipWaitExternalSemaphoresAsync(nullptr, &wait, 1, nullptr) == hipErrorInvalidValue);
  CHECK(hipSignalExternalSemaphoresAsync(nullptr, &signal, 1, nullptr) == hipErrorInvalidValue);
  skipOnStock("it has them");
  hipExternalSemaphore_t semaphore = nullptr;
  CHECK(hipWaitExternalSemaphoresAsync(&semaphore, &wait, 1, nullptr) == hipErrorNotSupported);
}

TEST_CASE("with blocking launches", "[.]") {
  const Stream stream = makeStream();
  const Digits digits;
  const Exec exec = captured(stream, [&] { digits.append(stream, 2); });
  const auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  REQUIRE_OK(hipLaunchHostFunc(stream, dawdle, nullptr));
  digits.append(stream, 1);
  CHECK(digits.value() == inOrder({1}));
  REQUIRE_OK(hipLaunchHostFunc(stream, dawdle, nullptr));
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("a profiler that registers itself leaves the program without an error") {
  using Callback = int (*)(uint32_t, uint32_t, void*);
  const auto registerCallback =
      reinterpret_cast<void (*)(Callback)>(dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback"));
  std::ignore = hipGetLastError();
  registerCallback([](uint32_t, uint32_t, void*) { return -1; });
  CHECK(hipGetLastError() == hipSuccess);
  registerCallback(nullptr);
}

TEST_CASE("profilers get the names of calls and commands") {
  const auto commandName =
      reinterpret_cast<const char* (*)(unsigned)>(dlsym(RTLD_DEFAULT, "hipGetCmdName"));
  CHECK(std::string(hipApiName(4)) == "hipArrayCreate");
  CHECK(std::string(hipApiName(0)) == "unknown");
  CHECK(std::string(commandName(0x11f0)) == "KernelExecution");
  CHECK(std::string(commandName(0x1207)) == "FillBuffer");
  CHECK(std::string(commandName(1)) == "Unknown command kind");
}
