// Writes of, and waits for, single words, in a stream's order.

#include "abi/memory/submission.hpp"

namespace hipshot::abi {
namespace {

using work::WordAccess;

// By the value of hipStreamWaitValueGte and its kin.
constexpr std::array kWaits = {WordAccess::Kind::WaitGte, WordAccess::Kind::WaitEq,
                               WordAccess::Kind::WaitAnd, WordAccess::Kind::WaitNor};

template <class Word>
WordAccess writeOf(device::Device& runner, void* address, Word value) {
  WordAccess write = accessAt(runner, address, sizeof(Word));
  write.value = value;
  return write;
}

template <class Word>
WordAccess waitOf(device::Device& runner, void* address, Word value, unsigned flags,
                  Word mask = ~Word{0}) {
  require(flags < kWaits.size(), "unknown comparison");
  WordAccess wait = writeOf(runner, address, value);
  wait.mask = mask;
  wait.kind = kWaits[flags];
  return wait;
}

template <class Describe>
hipError_t accessWord(hipStream_t stream, Describe describe,
                      std::source_location where = std::source_location::current()) {
  WordAccess access;
  return enqueue(
      stream,
      [&](device::Device* runner) {
        access = describe(*runner);
        return work::WordAccesses{runner, {&access, 1}};
      },
      where);
}

}  // namespace

WordAccess wordAccessOf(device::Device& runner, const hipStreamBatchMemOpParams& params) {
  const auto& wait = params.waitValue;
  const auto& write = params.writeValue;
  switch (params.operation) {
    case hipStreamMemOpWaitValue32: return waitOf(runner, wait.address, wait.value, wait.flags);
    case hipStreamMemOpWaitValue64: return waitOf(runner, wait.address, wait.value64, wait.flags);
    case hipStreamMemOpWriteValue32: return writeOf(runner, write.address, write.value);
    case hipStreamMemOpWriteValue64: return writeOf(runner, write.address, write.value64);
    case hipStreamMemOpBarrier:
    case hipStreamMemOpFlushRemoteWrites:
      fail(hipErrorNotSupported, "a batch can only write and wait for values");
  }
  fail(hipErrorInvalidValue, "unknown memory operation");
}

std::vector<WordAccess> wordAccessesOf(device::Device& runner,
                                       std::span<const hipStreamBatchMemOpParams> params) {
  constexpr size_t kMaxBatch = 256;
  require(params.data() != nullptr && !params.empty() && params.size() <= kMaxBatch,
          "a batch has 1 to 256 operations");
  std::vector<WordAccess> accesses;
  accesses.reserve(params.size());
  for (const auto& one : params) accesses.push_back(wordAccessOf(runner, one));
  return accesses;
}

hipStreamBatchMemOpParams memOpParamsOf(const WordAccess& access) {
  const bool isWide = access.bytes == sizeof(uint64_t);
  hipStreamBatchMemOpParams params{.pad = {}};
  if (access.kind == WordAccess::Kind::Write) {
    params.writeValue.operation = isWide ? hipStreamMemOpWriteValue64 : hipStreamMemOpWriteValue32;
    params.writeValue.address = access.word.address;
    params.writeValue.value64 = access.value;
  } else {
    params.waitValue.operation = isWide ? hipStreamMemOpWaitValue64 : hipStreamMemOpWaitValue32;
    params.waitValue.address = access.onCpu != nullptr ? access.onCpu : access.word.address;
    params.waitValue.value64 = access.value;
    params.waitValue.flags = std::ranges::find(kWaits, access.kind) - kWaits.begin();
  }
  return params;
}

}  // namespace hipshot::abi

using namespace hipshot;
using namespace hipshot::abi;

hipError_t hipStreamWriteValue32(hipStream_t stream, void* ptr, uint32_t value,
                                 unsigned /*flags*/) {
  return accessWord(stream, [&](auto& runner) { return writeOf(runner, ptr, value); });
}

hipError_t hipStreamWriteValue64(hipStream_t stream, void* ptr, uint64_t value,
                                 unsigned /*flags*/) {
  return accessWord(stream, [&](auto& runner) { return writeOf(runner, ptr, value); });
}

hipError_t hipStreamWaitValue32(hipStream_t stream, void* ptr, uint32_t value, unsigned flags,
                                uint32_t mask) {
  return accessWord(stream, [&](auto& runner) { return waitOf(runner, ptr, value, flags, mask); });
}

hipError_t hipStreamWaitValue64(hipStream_t stream, void* ptr, uint64_t value, unsigned flags,
                                uint64_t mask) {
  return accessWord(stream, [&](auto& runner) { return waitOf(runner, ptr, value, flags, mask); });
}

hipError_t hipStreamBatchMemOp(hipStream_t stream, unsigned count,
                               hipStreamBatchMemOpParams* paramArray, unsigned flags) {
  std::vector<work::WordAccess> accesses;
  return enqueue(stream, [&](device::Device* runner) {
    require(flags == 0, "a batch takes no flags");
    accesses = wordAccessesOf(*runner, {paramArray, count});
    return work::WordAccesses{runner, accesses};
  });
}
