// Instantiates a graph for each argument, but for these:
//
//   launchN    launches the last graph N times
//   gpuN       makes that GPU the current one
//   serveN     launches it and waits, N times a second, until there is a file named "stop"
//   oddN       launches N kernels whose name has quotes and a byte that is not UTF-8
//   rushN      launches it N times, and does not wait
//   freeN      frees memory, which waits for the GPU
//   killN      ends the process with SIGKILL
//
//   N          a chain of N kernels
//   wideN      N kernels side by side
//   pausesN    N times a chain in which the host, an event and pageable memory each follow a kernel
//   layersN    a decoder of N layers, as a chain
//   forksN     the same with forks, and with a mask that every layer reads
//   expertsN   N layers, each of a router and of 16 experts that are chains
//   loopN      a loop of N rounds in each launch, of one kernel
//   stuckN     a chain of N kernels that never end
//   tangleN    N kernels with random edges

#include <hip/hip_runtime.h>
#include <hipshot/conditional.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "hip_calls.hpp"

extern "C" __global__ void odd() asm("odd\"},\xff");
__global__ void odd() {}

namespace {

// Its name is markup to Graphviz.
template <class T>
__global__ void idle() {}

__global__ void embed() {}
__global__ void mask() {}
__global__ void rmsnorm() {}
__global__ void project() {}
__global__ void rope() {}
__global__ void attend() {}
__global__ void gate() {}
__global__ void add() {}
__global__ void sample() {}

__global__ void stuck() {
  for (volatile bool forGood = true; forGood;) __builtin_amdgcn_s_sleep(127);
}

__global__ void countRound(hipGraphConditionalHandle again, unsigned rounds) {
  static unsigned count = 0;
  hipGraphSetConditional(again, ++count % rounds);
}

using Nodes = std::vector<hipGraphNode_t>;

// Each of its functions adds nodes after the given ones, and returns the last.
struct Builder {
  Nodes chain(std::initializer_list<void (*)()> kernels, Nodes after) const {
    for (void (*kernel)() : kernels) {
      hipKernelNodeParams params{};
      params.func = reinterpret_cast<void*>(kernel);
      hipGraphNode_t node = nullptr;
      HIP_CALL(hipGraphAddKernelNode, &node, graph, after.data(), after.size(), &params);
      after = {node};
    }
    return after;
  }

  Nodes pauses(Nodes after) const {
    Nodes pause(1);
    after = chain({idle<int&>}, after);
    const hipHostNodeParams call{[](void* /*data*/) {}, nullptr};
    HIP_CALL(hipGraphAddHostNode, pause.data(), graph, after.data(), 1, &call);

    after = chain({idle<int&>}, pause);
    hipEvent_t event = nullptr;
    HIP_CALL(hipEventCreate, &event);
    HIP_CALL(hipGraphAddEventWaitNode, pause.data(), graph, after.data(), 1, event);

    after = chain({idle<int&>}, pause);
    static int pageable = 0;
    void* memory = nullptr;
    HIP_CALL(hipMalloc, &memory, sizeof pageable);
    HIP_CALL(hipGraphAddMemcpyNode1D, pause.data(), graph, after.data(), 1, &pageable, memory,
             sizeof pageable, hipMemcpyDeviceToHost);
    return pause;
  }

  Nodes forkedLayer(const Nodes& after, const Nodes& shared) const {
    const Nodes normal = chain({rmsnorm}, after);
    const Nodes heads = {chain({project, rope}, normal)[0], chain({project, rope}, normal)[0],
                         chain({project}, normal)[0], shared[0]};
    const Nodes middle = chain({attend, project, add, rmsnorm}, heads);
    return chain({project, add}, {chain({project, gate}, middle)[0], chain({project}, middle)[0]});
  }

  Nodes layerOfExperts(const Nodes& after) const {
    const Nodes router = chain({rmsnorm, gate}, after);
    Nodes experts(16);
    for (hipGraphNode_t& last : experts) last = chain({project, project, project, rope}, router)[0];
    return chain({add}, experts);
  }

  void tangle(int count) const {
    std::minstd_rand random;
    Nodes nodes = chain({embed}, {});
    while (std::ssize(nodes) < count) {
      const std::set after = {nodes[random() % nodes.size()], nodes[random() % nodes.size()]};
      nodes.push_back(chain({idle<int&>}, {after.begin(), after.end()})[0]);
    }
  }

  void loop(unsigned rounds) const {
    hipConditionalNodeParams loop =
        hipshot::tools::addConditionalNode(graph, hipGraphCondTypeWhile);
    void* arguments[] = {&loop.handle, &rounds};
    hipKernelNodeParams params{};
    params.func = reinterpret_cast<void*>(countRound);
    params.kernelParams = arguments;
    hipGraphNode_t node = nullptr;
    HIP_CALL(hipGraphAddKernelNode, &node, loop.phGraph_out[0], nullptr, 0, &params);
  }

  void build(const std::string& shape, int count) const {
    if (shape == "loop") return loop(count);
    if (shape == "tangle") return tangle(count);
    const bool isModel = shape == "layers" || shape == "forks" || shape == "experts";
    Nodes last = isModel ? chain({embed}, {}) : Nodes();
    const Nodes shared = shape == "forks" ? chain({mask}, {}) : Nodes();
    for (int round = 0; round < count; ++round) {
      if (shape == "layers") {
        last = chain({rmsnorm, project, project, project, rope, attend, project, add}, last);
        last = chain({rmsnorm, project, gate, project, add}, last);
      } else if (shape == "forks") {
        last = forkedLayer(last, shared);
      } else if (shape == "experts") {
        last = layerOfExperts(last);
      } else if (shape == "stuck") {
        last = chain({stuck}, last);
      } else if (shape == "pauses") {
        last = pauses(last);
      } else {
        last = chain({idle<int&>}, shape == "wide" ? Nodes() : last);
      }
    }
    if (isModel) chain({rmsnorm, project, sample}, last);
  }

  hipGraph_t graph = nullptr;
};

}  // namespace

int main(int argc, char** argv) try {
  hipGraphExec_t exec = nullptr;
  for (const std::string word : std::span(argv + 1, argv + argc)) {
    const std::string shape = word.substr(0, word.find_first_of("0123456789"));
    const int count = std::stoi(word.substr(shape.size()));
    if (shape == "launch" || shape == "rush") {
      for (int launch = 0; launch < count; ++launch) HIP_CALL(hipGraphLaunch, exec, nullptr);
      if (shape == "launch") HIP_CALL(hipStreamSynchronize, nullptr);
    } else if (shape == "free") {
      void* memory = nullptr;
      HIP_CALL(hipMalloc, &memory, count);
      HIP_CALL(hipFree, memory);
    } else if (shape == "serve") {
      while (!std::filesystem::exists("stop")) {
        HIP_CALL(hipGraphLaunch, exec, nullptr);
        HIP_CALL(hipStreamSynchronize, nullptr);
        std::this_thread::sleep_for(std::chrono::milliseconds(1000 / count));
      }
    } else if (shape == "odd") {
      for (int launch = 0; launch < count; ++launch) odd<<<1, 1>>>();
      HIP_CALL(hipStreamSynchronize, nullptr);
    } else if (shape == "kill") {
      std::raise(SIGKILL);
    } else if (shape == "gpu") {
      HIP_CALL(hipSetDevice, count);
    } else {
      Builder builder;
      HIP_CALL(hipGraphCreate, &builder.graph, 0);
      builder.build(shape, count);
      HIP_CALL(hipGraphInstantiate, &exec, builder.graph, nullptr, nullptr, 0);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
