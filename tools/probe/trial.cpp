#include "trial.hpp"

#include <fmt/format.h>
#include <hipshot/conditional.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "embedded/mix_kernel.hpp"

namespace hipshot::tools::probe {

hipModule_t loadKernels() {
  hipModule_t module = nullptr;
  int device = 0;
  hipDeviceProp_t properties{};
  HIP_CALL(hipGetDevice, &device);
  HIP_CALL(hipGetDeviceProperties, &properties, device);
  const auto code = embedded::mixKernels().codeObjectFor(properties.gcnArchName);
  HIP_CALL(hipModuleLoadData, &module, code.data());
  return module;
}

// The seed is the default one, so that a failure comes again.
Trial::Trial(const Layout& layout, std::vector<int> gpus)
    : hostRows_(layout.hostRows),
      rows_(layout.rows),
      expected_(layout.rows),
      gpus_(std::move(gpus)),
      streams_(std::max<size_t>(gpus_.size(), 3)),
      kernels_(gpus_.size()) {
  for (size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    HIP_CALL(hipSetDevice, gpus_[gpu]);
    hipModule_t module = loadKernels();
    HIP_CALL(hipModuleGetFunction, &kernels_[gpu], module, "mix");
    if (gpu == 0) {
      HIP_CALL(hipModuleGetFunction, &mixThroughScratch_, module, "mixThroughScratch");
      HIP_CALL(hipModuleGetFunction, &mixInTiles_, module, "mixInTiles");
      HIP_CALL(hipModuleGetFunction, &countDown_, module, "countDown");
    }
    for (size_t index = gpu; index < streams_.size(); index += gpus_.size()) {
      HIP_CALL(hipStreamCreate, &streams_[index]);
    }
    for (const int peer : gpus_) {
      if (layout.spreadsRows && peer != gpus_[gpu]) HIP_CALL(hipDeviceEnablePeerAccess, peer, 0);
    }
  }
  for (unsigned row = 0; row < layout.rows; ++row) {
    HIP_CALL(hipSetDevice, gpus_[layout.spreadsRows ? row % gpus_.size() : 0]);
    if (row < hostRows_) {
      HIP_CALL(hipHostMalloc, &rows_[row], sizeof(Row),
               hipHostMallocPortable |
                   (row % 2 == 0 ? hipHostMallocCoherent : hipHostMallocNonCoherent));
    } else {
      HIP_CALL(hipMalloc, &rows_[row], sizeof(Row));
    }
  }
  HIP_CALL(hipSetDevice, gpus_.front());
  HIP_CALL(hipHostMalloc, &roundsLeft_, sizeof(unsigned), hipHostMallocCoherent);
  rewriteRows();
}

std::vector<Step> Trial::makeSteps(size_t count) {
  struct Users {
    std::optional<size_t> writer;
    std::vector<size_t> readers;  // since then
  };
  std::vector<Users> users(rows_.size());
  std::vector<Step> steps;
  for (size_t index = 0; index < count; ++index) {
    const auto to = static_cast<unsigned>(below(rows_.size()));
    const auto another = [&] {
      return static_cast<unsigned>((to + 1 + below(rows_.size() - 1)) % rows_.size());
    };
    Step step{Step::Kind::Mix, to, another(), another(), static_cast<unsigned>(random_())};
    if (below(8) == 0) step.kind = below(4) == 0 ? Step::Kind::Fill : Step::Kind::Copy;

    std::set<size_t> after(users[to].readers.begin(), users[to].readers.end());
    for (const unsigned row : {to, step.first, step.second}) {
      if (const std::optional<size_t> writer = users[row].writer) after.insert(*writer);
      users[row].readers.push_back(index);
    }
    users[to] = {index};
    step.after.assign(after.begin(), after.end());
    steps.push_back(std::move(step));
  }
  return steps;
}

template <class Use>
void Trial::withKernelParams(const Step& step, Use use) {
  unsigned salt = step.salt;
  const auto pointerTo = [this](unsigned row) { return static_cast<void*>(&rows_[row]); };
  std::array<void*, 4> arguments = {pointerTo(step.to), pointerTo(step.first),
                                    pointerTo(step.second), &salt};
  use(hipKernelNodeParams{.blockDim = kBlockSize,
                          .func = kernels_.front(),
                          .gridDim = kRowWords / kBlockSize,
                          .kernelParams = arguments.data()});
}

template <class Use>
void Trial::withNodeParams(const Step& step, Use use) {
  withKernelParams(step, [&](hipKernelNodeParams params) {
    if (const unsigned lot = step.salt % 16; lot == 0) {
      params.func = mixThroughScratch_;
    } else if (lot <= 4) {
      const unsigned depth = gridDepthFor(step.salt);
      params.func = mixInTiles_;
      params.blockDim = {kTileSide, kTileSide, kTileSide};
      params.gridDim = {params.gridDim.x / (kTileSide * depth), kTileSide, depth};
      params.sharedMemBytes = sharedWordsFor(step.salt) * sizeof(unsigned);
    }
    use(params);
  });
}

hipMemsetParams Trial::fillParams(const Step& step) const {
  return {.dst = rows_[step.to],
          .elementSize = sizeof(unsigned),
          .height = 1,
          .value = step.salt,
          .width = kRowWords};
}

hipGraphNode_t Trial::addNode(hipGraph_t graph, const Step& step,
                              const std::vector<hipGraphNode_t>& nodes) {
  std::vector<hipGraphNode_t> after(step.after.size());
  std::ranges::transform(step.after, after.begin(), [&](size_t index) { return nodes[index]; });
  hipGraphNode_t node = nullptr;
  if (step.kind == Step::Kind::Mix) {
    withNodeParams(step, [&](const hipKernelNodeParams& params) {
      HIP_CALL(hipGraphAddKernelNode, &node, graph, after.data(), after.size(), &params);
    });
  } else if (step.kind == Step::Kind::Copy) {
    HIP_CALL(hipGraphAddMemcpyNode1D, &node, graph, after.data(), after.size(), rows_[step.to],
             rows_[step.first], sizeof(Row), hipMemcpyDefault);
  } else {
    const hipMemsetParams params = fillParams(step);
    HIP_CALL(hipGraphAddMemsetNode, &node, graph, after.data(), after.size(), &params);
  }
  return node;
}

hipGraph_t Trial::addLoop(hipGraph_t graph, unsigned rounds) {
  const hipConditionalNodeParams loop = addConditionalNode(graph, hipGraphCondTypeWhile);
  *roundsLeft_ = rounds;
  auto condition = loop.handle % (1ULL << HIPSHOT_CONDITION_ADDRESS_BITS);
  std::array<void*, 2> arguments = {static_cast<void*>(&roundsLeft_), &condition};
  const hipKernelNodeParams count = {.func = countDown_, .kernelParams = arguments.data()};
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddKernelNode, &node, loop.phGraph_out[0], nullptr, 0, &count);
  return loop.phGraph_out[0];
}

void Trial::setParams(hipGraphExec_t exec, hipGraphNode_t node, const Step& step) {
  if (step.kind == Step::Kind::Mix) {
    withNodeParams(step, [&](const hipKernelNodeParams& params) {
      HIP_CALL(hipGraphExecKernelNodeSetParams, exec, node, &params);
    });
  } else if (step.kind == Step::Kind::Fill) {
    const hipMemsetParams params = fillParams(step);
    HIP_CALL(hipGraphExecMemsetNodeSetParams, exec, node, &params);
  }
}

void Trial::enqueue(const Step& step, size_t streamIndex) {
  const size_t gpu = streamIndex % gpus_.size();
  hipStream_t stream = streams_[streamIndex];
  HIP_CALL(hipSetDevice, gpus_[gpu]);
  if (step.kind == Step::Kind::Mix) {
    withKernelParams(step, [&](const hipKernelNodeParams& params) {
      HIP_CALL(hipModuleLaunchKernel, kernels_[gpu], params.gridDim.x, 1, 1, params.blockDim.x, 1,
               1, 0, stream, params.kernelParams, nullptr);
    });
  } else if (step.kind == Step::Kind::Copy) {
    HIP_CALL(hipMemcpyAsync, rows_[step.to], rows_[step.first], sizeof(Row), hipMemcpyDefault,
             stream);
  } else {
    HIP_CALL(hipMemsetD32Async, rows_[step.to], static_cast<int>(step.salt), kRowWords, stream);
  }
}

void Trial::expect(const Step& step) {
  ++stepsExpected_;
  Row& to = expected_[step.to];
  if (step.kind == Step::Kind::Mix) {
    for (unsigned index = 0; index < kRowWords; ++index) {
      to[index] = mixedWord(to.data(), expected_[step.first].data(), expected_[step.second].data(),
                            step.salt, index / kBlockSize, index % kBlockSize);
    }
  } else if (step.kind == Step::Kind::Copy) {
    to = expected_[step.first];
  } else {
    to.fill(step.salt);
  }
}

// The host's rows come last, so that no copy has the chance to flush a cache after them.
void Trial::rewriteRows() {
  for (size_t row = rows_.size(); row-- > 0;) {
    std::ranges::generate(expected_[row], std::ref(random_));
    if (row < hostRows_) {
      std::ranges::copy(expected_[row], rows_[row]);
    } else {
      HIP_CALL(hipMemcpy, rows_[row], expected_[row].data(), sizeof(Row), hipMemcpyHostToDevice);
    }
  }
}

// The host's rows come first, for the same reason.
void Trial::verify() const {
  for (unsigned row = 0; row < rows_.size(); ++row) {
    Row found;
    if (row < hostRows_) {
      std::copy_n(rows_[row], kRowWords, found.begin());
    } else {
      HIP_CALL(hipMemcpy, found.data(), rows_[row], sizeof(Row), hipMemcpyDeviceToHost);
    }
    const auto [actual, wanted] = std::ranges::mismatch(found, expected_[row]);
    if (actual == found.end()) continue;
    throw std::runtime_error(
        fmt::format("wrong result after {} steps: word {} of row {}, in {} memory, is {:#x} and "
                    "should be {:#x}",
                    stepsExpected_, actual - found.begin(), row,
                    row < hostRows_ ? "host" : "device", *actual, *wanted));
  }
}

}  // namespace hipshot::tools::probe
