// Decoding with a small language model whose layers are split over several GPUs, as a server does
// it: a process for each GPU, and one graph for each batch size. Nothing in it knows which runtime
// it runs on.
//
//   tensor_parallel GPUS            decodes, and compares with the whole model on one GPU
//   tensor_parallel GPUS TOKENS     times the launches for that many tokens of a deeper model
//
//   a layer:   normalise ---+--- up -----+--- down --- all-reduce --- add
//                           +--- gate ---+     the gate is on a side stream

#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "check.hpp"
#include "ranks.hpp"

namespace {

constexpr int kWidth = 64;   // of a token's state, and the size of the vocabulary
constexpr int kInner = 128;  // of a layer, of which each GPU has an equal slice
constexpr int kMaxBatch = 4;
constexpr int kCheckedLayers = 3;
constexpr int kTimedLayers = 32;

// A workgroup for each sequence of the batch, and a work-item for each value that it gets.

__global__ void embed(const int* tokens, const float* embeddings, float* states) {
  // Half of the old state stays, in place of attention.
  float& state = states[blockIdx.x * kWidth + threadIdx.x];
  state = state / 2 + embeddings[tokens[blockIdx.x] * kWidth + threadIdx.x];
}

__global__ void normalise(const float* states, float* normal) {
  const unsigned first = blockIdx.x * kWidth;
  float squares = 0;
  for (int index = 0; index < kWidth; ++index)
    squares += states[first + index] * states[first + index];
  normal[first + threadIdx.x] = states[first + threadIdx.x] * rsqrtf(squares / kWidth);
}

// The weights have a row for each result.
__global__ void project(const float* normal, const float* weights, float* results) {
  float sum = 0;
  for (int index = 0; index < kWidth; ++index) {
    sum += normal[blockIdx.x * kWidth + index] * weights[threadIdx.x * kWidth + index];
  }
  results[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// The weights have a row for each inner value.
__global__ void projectDown(const float* up, const float* gate, int slice, const float* weights,
                            float* partial) {
  float sum = 0;
  for (int index = 0; index < slice; ++index) {
    const unsigned inner = blockIdx.x * slice + index;
    sum += up[inner] * fmaxf(gate[inner], 0) * weights[index * kWidth + threadIdx.x];
  }
  partial[blockIdx.x * kWidth + threadIdx.x] = sum;
}

__global__ void add(const float* partial, float* states) {
  states[blockIdx.x * kWidth + threadIdx.x] += partial[blockIdx.x * kWidth + threadIdx.x];
}

// A work-item for each sequence.
__global__ void pickLikeliest(const float* logits, int* tokens) {
  const unsigned first = threadIdx.x * kWidth;
  int best = 0;
  for (int token = 1; token < kWidth; ++token) {
    if (logits[first + token] > logits[first + best]) best = token;
  }
  tokens[threadIdx.x] = best;
}

struct Free {
  void operator()(void* memory) const { CHECK(hipFree(memory)); }
};

template <class T>
using DeviceArray = std::unique_ptr<T[], Free>;

template <class T>
DeviceArray<T> upload(const std::vector<T>& values) {
  T* memory = nullptr;
  CHECK(hipMalloc(&memory, values.size() * sizeof(T)));
  CHECK(hipMemcpy(memory, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return DeviceArray<T>(memory);
}

DeviceArray<float> zerosFor(size_t valuesOfSequence) {
  return upload(std::vector<float>(kMaxBatch * valuesOfSequence));
}

// Some rows of the random matrix that has this seed.
DeviceArray<float> weightsOf(unsigned seed, size_t firstRow, size_t rows) {
  std::mt19937 random(seed);
  random.discard(firstRow * kWidth);
  std::vector<float> weights(rows * kWidth);
  for (float& weight : weights) weight = (static_cast<float>(random() % 1001) - 500) / 2000;
  return upload(weights);
}

// One GPU's part of the model. Without a communicator, there must be one part only.
class Decoder {
 public:
  Decoder(int layers, int part, int parts, ncclComm_t communicator)
      : slice_(kInner / parts), communicator_(communicator) {
    unsigned seed = 2;
    const auto nextSlice = [&] { return weightsOf(seed++, size_t{1} * part * slice_, slice_); };
    for (int layer = 0; layer < layers; ++layer) {
      layers_.push_back({nextSlice(), nextSlice(), nextSlice()});
    }
    CHECK(hipHostMalloc(&picked_, kMaxBatch * sizeof(int)));
    CHECK(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking));
    CHECK(hipStreamCreateWithFlags(&side_, hipStreamNonBlocking));
    CHECK(hipEventCreateWithFlags(&event_, hipEventDisableTiming));
  }
  Decoder(const Decoder&) = delete;

  ~Decoder() {
    CHECK(hipDeviceSynchronize());
    for (const auto& [batch, exec] : execs_) CHECK(hipGraphExecDestroy(exec));
    CHECK(hipEventDestroy(event_));
    CHECK(hipStreamDestroy(side_));
    CHECK(hipStreamDestroy(stream_));
    CHECK(hipHostFree(picked_));
  }

  // Starts on the next token of the first `batch` sequences.
  void launchEagerly(int batch) {
    embed<<<batch, kWidth, 0, stream_>>>(tokens_.get(), embeddings_.get(), states_.get());
    for (const Layer& layer : layers_) launchLayer(layer, batch);
    normalise<<<batch, kWidth, 0, stream_>>>(states_.get(), normal_.get());
    project<<<batch, kWidth, 0, stream_>>>(normal_.get(), vocabulary_.get(), logits_.get());
    pickLikeliest<<<1, batch, 0, stream_>>>(logits_.get(), tokens_.get());
    CHECK(hipGetLastError());
    CHECK(hipMemcpyAsync(picked_, tokens_.get(), batch * sizeof(int), hipMemcpyDefault, stream_));
  }

  // The same, from a graph that is captured when a batch first has this size.
  void launchGraph(int batch) {
    hipGraphExec_t& exec = execs_[batch];
    if (exec == nullptr) {
      hipGraph_t graph = nullptr;
      CHECK(hipStreamBeginCapture(stream_, hipStreamCaptureModeThreadLocal));
      launchEagerly(batch);
      CHECK(hipStreamEndCapture(stream_, &graph));
      CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
      CHECK(hipGraphDestroy(graph));
    }
    CHECK(hipGraphLaunch(exec, stream_));
  }

  std::vector<int> awaitTokens(int batch) {
    CHECK(hipStreamSynchronize(stream_));
    return {picked_, picked_ + batch};
  }

  std::vector<float> logits() const {
    std::vector<float> logits(size_t{kMaxBatch} * kWidth);
    CHECK(hipMemcpy(logits.data(), logits_.get(), logits.size() * sizeof(float), hipMemcpyDefault));
    return logits;
  }

 private:
  struct Layer {
    DeviceArray<float> up;
    DeviceArray<float> gate;
    DeviceArray<float> down;
  };

  void launchLayer(const Layer& layer, int batch) {
    normalise<<<batch, kWidth, 0, stream_>>>(states_.get(), normal_.get());
    handOver(stream_, side_);
    project<<<batch, slice_, 0, stream_>>>(normal_.get(), layer.up.get(), up_.get());
    project<<<batch, slice_, 0, side_>>>(normal_.get(), layer.gate.get(), gate_.get());
    handOver(side_, stream_);
    projectDown<<<batch, kWidth, 0, stream_>>>(up_.get(), gate_.get(), slice_, layer.down.get(),
                                               partial_.get());
    if (communicator_ != nullptr) {
      CHECK_RCCL(ncclAllReduce(partial_.get(), partial_.get(), size_t{kWidth} * batch, ncclFloat,
                               ncclSum, communicator_, stream_));
    }
    add<<<batch, kWidth, 0, stream_>>>(partial_.get(), states_.get());
  }

  void handOver(hipStream_t from, hipStream_t to) {
    CHECK(hipEventRecord(event_, from));
    CHECK(hipStreamWaitEvent(to, event_, 0));
  }

  const int slice_;
  ncclComm_t communicator_;
  const DeviceArray<float> embeddings_ = weightsOf(0, 0, kWidth);
  const DeviceArray<float> vocabulary_ = weightsOf(1, 0, kWidth);
  std::vector<Layer> layers_;

  const DeviceArray<int> tokens_ = upload<int>({1, 2, 3, 4});  // the latest of each sequence
  const DeviceArray<float> states_ = zerosFor(kWidth);
  const DeviceArray<float> normal_ = zerosFor(kWidth);
  const DeviceArray<float> up_ = zerosFor(slice_);
  const DeviceArray<float> gate_ = zerosFor(slice_);
  const DeviceArray<float> partial_ = zerosFor(kWidth);
  const DeviceArray<float> logits_ = zerosFor(kWidth);
  int* picked_ = nullptr;  // the host's copy of the tokens

  hipStream_t stream_ = nullptr;
  hipStream_t side_ = nullptr;
  hipEvent_t event_ = nullptr;
  std::map<int, hipGraphExec_t> execs_;  // by batch size
};

// Sequences pause and go on, so the batch shrinks and grows.
bool decodesAsOneGpuDoes(int rank, int gpus, ncclComm_t communicator) {
  constexpr float kTolerance = 1e-3F;  // The parts are summed in another order.
  Decoder split(kCheckedLayers, rank, gpus, communicator);
  Decoder whole(kCheckedLayers, 0, 1, nullptr);
  int tokens = 0;
  for (const int batch : {4, 4, 4, 4, 4, 4, 4, 4, 2, 2, 1, 1, 2, 4}) {
    split.launchGraph(batch);
    const std::vector<int> picked = split.awaitTokens(batch);
    whole.launchEagerly(batch);
    const auto isClose = [](float a, float b) { return std::abs(a - b) < kTolerance; };
    if (picked != whole.awaitTokens(batch) ||
        !std::ranges::equal(split.logits(), whole.logits(), isClose)) {
      std::fprintf(stderr, "rank %d differs from one GPU after %d tokens\n", rank, tokens);
      return false;
    }
    tokens += batch;
  }
  if (rank == 0) std::printf("%d tokens on %d GPUs are those of one GPU\n", tokens, gpus);
  return true;
}

void timeLaunches(int rank, int gpus, ncclComm_t communicator, int tokens) {
  using Clock = std::chrono::steady_clock;
  Decoder split(kTimedLayers, rank, gpus, communicator);
  std::vector<std::chrono::duration<double, std::micro>> times(tokens);
  for (auto& time : times) {
    const Clock::time_point start = Clock::now();
    split.launchGraph(1);
    time = Clock::now() - start;
    split.awaitTokens(1);
  }
  std::ranges::sort(times);
  std::printf("rank %d: median launch %.2f us\n", rank, times[tokens / 2].count());
}

}  // namespace

int main(int argc, char** argv) {
  const int gpus = argc == 2 || argc == 3 ? std::atoi(argv[1]) : 0;
  const int timedTokens = argc == 3 ? std::atoi(argv[2]) : 0;
  if (gpus < 1 || kInner % gpus != 0 || (argc == 3 && timedTokens < 1)) {
    std::fprintf(stderr, "Usage: %s GPUS [TOKENS], where GPUS divides %d\n", argv[0], kInner);
    return 2;
  }
  return runRanks(gpus, [&](int rank, Rendezvous& rendezvous) {
    CHECK(hipSetDevice(rank));
    ncclComm_t communicator = nullptr;
    CHECK_RCCL(ncclCommInitRank(&communicator, gpus, rendezvous.agreeOnId(rank), rank));
    if (timedTokens != 0) {
      timeLaunches(rank, gpus, communicator, timedTokens);
    } else if (!decodesAsOneGpuDoes(rank, gpus, communicator)) {
      return EXIT_FAILURE;
    }
    CHECK_RCCL(ncclCommDestroy(communicator));  // This waits until its graphs have been destroyed.
    return EXIT_SUCCESS;
  });
}
