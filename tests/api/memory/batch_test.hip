#include "support.hpp"

namespace {

hipStreamBatchMemOpParams writeOf(void* address, uint32_t value) {
  hipStreamBatchMemOpParams params{};
  params.writeValue = {hipStreamMemOpWriteValue32, address, {value}};
  return params;
}

hipStreamBatchMemOpParams waitOf(void* address, uint32_t value) {
  hipStreamBatchMemOpParams params{};
  params.waitValue = {hipStreamMemOpWaitValue32, address, {value}, hipStreamWaitValueEq};
  return params;
}

}  // namespace

TEST_CASE("a batch does its accesses in order, from its own copy of them") {
  const test::DeviceArray<uint32_t> words(3);
  uint32_t* word = words.data();
  const test::Stream batcher = test::makeStream();
  const test::Stream partner = test::makeStream();
  std::vector batch = {writeOf(word, 1), waitOf(word + 1, 2), writeOf(word + 2, 3)};
  REQUIRE_OK(hipStreamBatchMemOp(batcher, batch.size(), batch.data(), 0));
  batch.assign(3, writeOf(word + 2, 9));

  REQUIRE_OK(hipStreamWaitValue32(partner, word, 1, hipStreamWaitValueEq));
  REQUIRE_OK(hipStreamSynchronize(partner));
  CHECK(words.read() == std::vector<uint32_t>{1, 0, 0});
  REQUIRE_OK(hipStreamWriteValue32(partner, word + 1, 2, 0));
  REQUIRE_OK(hipStreamSynchronize(batcher));
  CHECK(words.read() == std::vector<uint32_t>{1, 2, 3});
}

TEST_CASE("a batch with a bad access does none of them") {
  const test::DeviceArray<uint32_t> word;
  std::vector batch(257, writeOf(word.data(), 1));
  CHECK(hipStreamBatchMemOp(nullptr, 257, batch.data(), 0) == hipErrorInvalidValue);
  CHECK(hipStreamBatchMemOp(nullptr, 1, batch.data(), 1) == hipErrorInvalidValue);
  CHECK(hipStreamBatchMemOp(nullptr, 1, nullptr, 0) == hipErrorInvalidValue);
  batch[1] = writeOf(nullptr, 1);
  CHECK(hipStreamBatchMemOp(nullptr, 2, batch.data(), 0) == hipErrorInvalidValue);
  batch[1].operation = hipStreamMemOpBarrier;
  CHECK(hipStreamBatchMemOp(nullptr, 2, batch.data(), 0) == hipErrorNotSupported);
  CHECK(word.read()[0] == 0);
}
