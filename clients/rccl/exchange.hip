#include <fmt/format.h>
#include <hip/hip_runtime.h>

#include <stdexcept>

#include "examples/ranks.hpp"
#include "exchange.hpp"

namespace hipshot::clients {
namespace {

using Shape = Exchange::Shape;
using enum Collective;

constexpr unsigned kWorkItems = 256;

struct Tally {
  unsigned rounds;
  unsigned rightValues;
};

__host__ __device__ unsigned inputCount(const Shape& shape) {
  const bool scatters = shape.collective == kReduceScatter || shape.collective == kAllToAll;
  return shape.count * (scatters ? shape.ranks : 1);
}

__host__ __device__ unsigned outputCount(const Shape& shape) {
  const bool gathers = shape.collective == kAllGather || shape.collective == kAllToAll;
  return shape.count * (gathers ? shape.ranks : 1);
}

// A whole number, small enough that sums are exact in any order.
__device__ float inputOf(unsigned rank, unsigned round, unsigned index) {
  return static_cast<float>(((index << 12 | round << 3 | rank) + 1) * 2654435761U >> 16);
}

__device__ float outputOf(const Shape& shape, unsigned round, unsigned index) {
  const auto [collective, count, rank, ranks] = shape;
  if (collective == kSendReceive) return inputOf((rank + ranks - 1) % ranks, round, index);
  if (collective == kAllGather) return inputOf(index / count, round, index % count);
  if (collective == kAllToAll) return inputOf(index / count, round, rank * count + index % count);
  const unsigned source = collective == kAllReduce ? index : rank * count + index;
  float sum = 0;
  for (unsigned peer = 0; peer < ranks; ++peer) sum += inputOf(peer, round, source);
  return sum;
}

// These take one workgroup.

__global__ void produceInput(Shape shape, const Tally* tally, float* input) {
  for (unsigned index = threadIdx.x; index < inputCount(shape); index += kWorkItems) {
    input[index] = inputOf(shape.rank, tally->rounds, index);
  }
}

__global__ void verifyOutput(Shape shape, Tally* tally, const float* output) {
  unsigned right = 0;
  for (unsigned index = threadIdx.x; index < outputCount(shape); index += kWorkItems) {
    right += output[index] == outputOf(shape, tally->rounds, index);
  }
  atomicAdd(&tally->rightValues, right);
  __syncthreads();
  if (threadIdx.x == 0) ++tally->rounds;
}

__global__ void dawdleInRounds(const Tally* tally, unsigned long long rounds) {
  constexpr long long kTicks = 2'000'000;  // of 100 MHz
  if ((rounds >> tally->rounds % 64 & 1) == 0) return;
  for (const long long start = wall_clock64(); wall_clock64() - start < kTicks;) {
  }
}

perf::DeviceMemory allocate(size_t bytes) {
  char* memory = nullptr;
  HIP_CALL(hipMalloc, &memory, bytes);
  return perf::DeviceMemory(memory);
}

template <class T>
T* as(const perf::DeviceMemory& memory) {
  return reinterpret_cast<T*>(memory.get());
}

Shape shapeOf(ncclComm_t communicator, Collective collective, unsigned count) {
  int rank = 0;
  int ranks = 0;
  CHECK_RCCL(ncclCommUserRank(communicator, &rank));
  CHECK_RCCL(ncclCommCount(communicator, &ranks));
  return {collective, count, static_cast<unsigned>(rank), static_cast<unsigned>(ranks)};
}

}  // namespace

Exchange::Exchange(ncclComm_t communicator, Collective collective, unsigned count)
    : communicator_(communicator),
      shape_(shapeOf(communicator, collective, count)),
      input_(allocate(inputCount(shape_) * sizeof(float))),
      output_(allocate(outputCount(shape_) * sizeof(float))),
      tally_(allocate(sizeof(Tally))) {
  constexpr Tally kNone{};
  HIP_CALL(hipMemcpy, tally_.get(), &kNone, sizeof kNone, hipMemcpyHostToDevice);
}

void Exchange::produce(hipStream_t stream) const {
  produceInput<<<1, kWorkItems, 0, stream>>>(shape_, as<Tally>(tally_), as<float>(input_));
}

void Exchange::communicate(hipStream_t stream) const {
  const auto [collective, count, rank, ranks] = shape_;
  const char* input = input_.get();
  char* output = output_.get();
  ncclComm_t among = communicator_;
  switch (collective) {
    case kAllReduce:
      CHECK_RCCL(ncclAllReduce(input, output, count, ncclFloat, ncclSum, among, stream));
      break;
    case kAllGather:
      CHECK_RCCL(ncclAllGather(input, output, count, ncclFloat, among, stream));
      break;
    case kReduceScatter:
      CHECK_RCCL(ncclReduceScatter(input, output, count, ncclFloat, ncclSum, among, stream));
      break;
    case kAllToAll: CHECK_RCCL(ncclAllToAll(input, output, count, ncclFloat, among, stream)); break;
    case kSendReceive:
      CHECK_RCCL(ncclGroupStart());
      CHECK_RCCL(ncclSend(input, count, ncclFloat, (rank + 1) % ranks, among, stream));
      CHECK_RCCL(ncclRecv(output, count, ncclFloat, (rank + ranks - 1) % ranks, among, stream));
      CHECK_RCCL(ncclGroupEnd());
      break;
  }
}

void Exchange::verify(hipStream_t stream) const {
  verifyOutput<<<1, kWorkItems, 0, stream>>>(shape_, as<Tally>(tally_), as<float>(output_));
}

void Exchange::runRound(hipStream_t stream) const {
  produce(stream);
  communicate(stream);
  verify(stream);
}

void Exchange::dawdle(hipStream_t stream, unsigned long long rounds) const {
  dawdleInRounds<<<1, 1, 0, stream>>>(as<Tally>(tally_), rounds);
}

void Exchange::requireRounds(unsigned rounds) const {
  Tally tally{};
  HIP_CALL(hipMemcpy, &tally, tally_.get(), sizeof tally, hipMemcpyDeviceToHost);
  const unsigned values = rounds * outputCount(shape_);
  if (tally.rounds == rounds && tally.rightValues == values) return;
  throw std::runtime_error(fmt::format(
      "collective {} of {} floats on rank {}: {} of {} values are right, in {} of {} rounds",
      static_cast<int>(shape_.collective), shape_.count, shape_.rank, tally.rightValues, values,
      tally.rounds, rounds));
}

}  // namespace hipshot::clients
