// Each kind of node: its parameters, its edits and its label.

#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>
#include <fstream>
#include <semaphore>

#include "graphs.hpp"

using namespace test;

__device__ unsigned symbol;

// Its symbol has all that means something to Graphviz.
__global__ void awkwardlyNamed() asm("a\"b\\N&lt;c");
__global__ void awkwardlyNamed() {}

namespace {

using Words = std::vector<unsigned>;

__global__ void copyWord(unsigned* to, const unsigned* from) { *to = *from; }

template <unsigned kDigit>
void appendOnHost(void* value) {
  *static_cast<unsigned*>(value) = withDigit(*static_cast<unsigned*>(value), kDigit);
}

HIP_MEMCPY3D driverCopy(unsigned* to, unsigned* from) {
  return {.srcMemoryType = hipMemoryTypeDevice,
          .srcDevice = from,
          .srcPitch = sizeof(unsigned),
          .srcHeight = 1,
          .dstMemoryType = hipMemoryTypeDevice,
          .dstDevice = to,
          .dstPitch = sizeof(unsigned),
          .dstHeight = 1,
          .WidthInBytes = sizeof(unsigned),
          .Height = 1,
          .Depth = 1};
}

hipCtx_t currentContext() {
  hipCtx_t context = nullptr;
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  REQUIRE_OK(hipCtxGetCurrent(&context));
#pragma clang diagnostic pop
  return context;
}

std::string dotOf(hipGraph_t graph, unsigned flags) {
  std::string path = "/tmp/hipshot-dot-XXXXXX";
  close(mkstemp(path.data()));
  REQUIRE_OK(hipGraphDebugDotPrint(graph, path.c_str(), flags));
  std::ifstream file(path);
  unlink(path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

TEST_CASE("a kernel's parameters can be got, altered in place and set") {
  skipOnStock("lends the node's own storage, so a write to it changes the node");
  const Digits digits;
  const Graph graph = makeGraph();
  hipGraphNode_t node = addDigit(graph, {}, digits, 1);
  const Exec before = instantiate(graph);
  hipKernelNodeParams params{};
  REQUIRE_OK(hipGraphKernelNodeGetParams(node, &params));
  CHECK(params.func == reinterpret_cast<void*>(appendDigit));

  *static_cast<unsigned*>(params.kernelParams[1]) = 2;
  Graph clone;
  REQUIRE_OK(hipGraphClone(clone.out(), graph));
  REQUIRE_OK(hipGraphKernelNodeSetParams(node, &params));
  run(graph);

  // llama.cpp keeps the array across setters, and points it at variables of its own.
  unsigned own = 3;
  params.kernelParams[1] = &own;
  REQUIRE_OK(hipGraphKernelNodeSetParams(node, &params));
  own = 9;
  run(graph);
  run(clone);
  launchAndWait(before);
  CHECK(digits.value() == inOrder({2, 3, 1, 1}));
  REQUIRE_OK(hipGraphKernelNodeGetParams(node, &params));
  CHECK(*static_cast<unsigned*>(params.kernelParams[1]) == 3);
}

TEST_CASE("a kernel node takes a hipFunction_t and packed arguments, and gives them back") {
  const Digits digits;
  struct Arguments {
    unsigned* value;
    unsigned digit;
  } arguments = {digits.address(), 1};
  size_t bytes = sizeof arguments;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                   &bytes, HIP_LAUNCH_PARAM_END};
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipGetFuncBySymbol(&function, reinterpret_cast<void*>(appendDigit)));
  hipKernelNodeParams params = {.extra = extra, .func = function};
  const Graph graph = makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  arguments.digit = 9;
  run(graph);

  REQUIRE_OK(hipGraphKernelNodeGetParams(node, &params));
  CHECK(params.func == function);
  REQUIRE(params.kernelParams == nullptr);
  static_cast<Arguments*>(params.extra[1])->digit = 2;
  REQUIRE_OK(hipGraphKernelNodeSetParams(node, &params));
  run(graph);
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("a node stays cooperative through its setters") {
  skipOnStock("only stores the attribute");
  const Digits digits;
  const Graph graph = makeGraph();
  hipGraphNode_t node = addDigit(graph, {}, digits, 1);
  const hipKernelNodeAttrValue on = {.cooperative = 1};
  REQUIRE_OK(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeCooperative, &on));
  const Exec exec = instantiate(graph);
  KernelParams tooLarge(appendDigit, digits.address(), 2);
  tooLarge.params.gridDim = dim3(1 << 20);
  CHECK(hipGraphKernelNodeSetParams(node, &tooLarge.params) == hipErrorCooperativeLaunchTooLarge);
  CHECK(hipGraphExecKernelNodeSetParams(exec, node, &tooLarge.params) ==
        hipErrorCooperativeLaunchTooLarge);
  launchAndWait(exec);
  CHECK(digits.value() == 1);
}

TEST_CASE("the next launch uses what an exec's setter gave, and the template does not") {
  const Digits digits;
  const DeviceArray<unsigned> words(Words{0, 1, 2});
  unsigned* word = words.data();
  const Graph graph = makeGraph();
  hipGraphNode_t node = nullptr;
  std::function<hipError_t(hipGraphExec_t)> edit;
  std::function<unsigned()> result = [&] { return words.read()[0]; };
  constexpr auto kOnDevice = hipMemcpyDeviceToDevice;

  SECTION("kernel") {
    node = addKernel(graph, {}, copyWord, word, word + 1);
    edit = [&](auto exec) {
      const KernelParams launch(copyWord, word, word + 2);
      return hipGraphExecKernelNodeSetParams(exec, node, &launch.params);
    };
  }
  SECTION("copy") {
    REQUIRE_OK(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, word, word + 1, 4, kOnDevice));
    edit = [&](auto exec) {
      return hipGraphExecMemcpyNodeSetParams1D(exec, node, word, word + 2, 4, kOnDevice);
    };
  }
  SECTION("copy to a symbol") {
    REQUIRE_OK(hipGraphAddMemcpyNodeToSymbol(&node, graph, nullptr, 0, &symbol, word + 1, 4, 0,
                                             kOnDevice));
    edit = [&](auto exec) {
      return hipGraphExecMemcpyNodeSetParamsToSymbol(exec, node, &symbol, word + 2, 4, 0,
                                                     kOnDevice);
    };
    result = [] {
      unsigned value = 0;
      REQUIRE_OK(hipMemcpyFromSymbol(&value, symbol, sizeof value));
      return value;
    };
  }
  SECTION("the driver's copy") {
    const HIP_MEMCPY3D first = driverCopy(word, word + 1);
    REQUIRE_OK(hipDrvGraphAddMemcpyNode(&node, graph, nullptr, 0, &first, currentContext()));
    edit = [&](auto exec) {
      const HIP_MEMCPY3D second = driverCopy(word, word + 2);
      return hipDrvGraphExecMemcpyNodeSetParams(exec, node, &second, currentContext());
    };
  }
  SECTION("memset") {
    hipMemsetParams fill = {.dst = word, .elementSize = 4, .height = 1, .value = 1, .width = 1};
    REQUIRE_OK(hipGraphAddMemsetNode(&node, graph, nullptr, 0, &fill));
    fill.value = 2;
    edit = [&, fill](auto exec) { return hipGraphExecMemsetNodeSetParams(exec, node, &fill); };
  }
  SECTION("the driver's memset") {
#if HIP_VERSION_MAJOR == 6
    HIP_MEMSET_NODE_PARAMS fill = {
        .dst = word, .value = 1, .elementSize = 4, .width = 1, .height = 1};
#else
    hipMemsetParams fill = {.dst = word, .elementSize = 4, .height = 1, .value = 1, .width = 1};
#endif
    REQUIRE_OK(hipDrvGraphAddMemsetNode(&node, graph, nullptr, 0, &fill, currentContext()));
    fill.value = 2;
    edit = [&, fill](auto exec) {
      return hipDrvGraphExecMemsetNodeSetParams(exec, node, &fill, currentContext());
    };
  }
  SECTION("host") {
    hipHostNodeParams call = {appendOnHost<1>, digits.address()};
    REQUIRE_OK(hipGraphAddHostNode(&node, graph, nullptr, 0, &call));
    call.fn = appendOnHost<2>;
    edit = [&, call](auto exec) { return hipGraphExecHostNodeSetParams(exec, node, &call); };
    result = [&] { return std::exchange(*digits.address(), 0); };
  }
  SECTION("child") {
    node = addChild(graph, {}, digitGraph(digits, 1));
    edit = [&](auto exec) {
      return hipGraphExecChildGraphNodeSetParams(exec, node, digitGraph(digits, 2));
    };
    result = [&] { return std::exchange(*digits.address(), 0); };
  }

  const Exec exec = instantiate(graph);
  launchAndWait(exec);
  CHECK(result() == 1);
  REQUIRE_OK(edit(exec));
  launchAndWait(exec);
  CHECK(result() == 2);
  run(graph);
  CHECK(result() == 1);
}

TEST_CASE("an exec's event nodes can be given other events") {
  const Digits digits;
  const Event unused = makeEvent();
  const Event awaited = makeEvent();
  const Event recorded = makeEvent();
  const Graph graph = makeGraph();
  hipGraphNode_t wait = nullptr;
  hipGraphNode_t record = nullptr;
  REQUIRE_OK(hipGraphAddEventWaitNode(&wait, graph, nullptr, 0, unused));
  hipGraphNode_t kernel = addDigit(graph, {wait}, digits, 2);
  REQUIRE_OK(hipGraphAddEventRecordNode(&record, graph, &kernel, 1, unused));
  const Exec exec = instantiate(graph);
  REQUIRE_OK(hipGraphExecEventWaitNodeSetEvent(exec, wait, awaited));
  REQUIRE_OK(hipGraphExecEventRecordNodeSetEvent(exec, record, recorded));

  const Stream ahead = makeStream();
  const Stream stream = makeStream();
  Gate gate(ahead);
  digits.append(ahead, 1);
  REQUIRE_OK(hipEventRecord(awaited, ahead));
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  CHECK(hipEventQuery(recorded) == hipErrorNotReady);
  CHECK(hipEventQuery(unused) == hipSuccess);
  gate.open();
  REQUIRE_OK(hipEventSynchronize(recorded));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("a copy node describes itself in either form, however it was made") {
  skipOnStock("casts any copy node to the class that the call expects");
  const DeviceArray<unsigned> words(Words{0, 1, 2});
  unsigned* word = words.data();
  const Graph graph = makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(
      hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, word, word + 1, 4, hipMemcpyDefault));
  HIP_MEMCPY3D driver{};
  REQUIRE_OK(hipDrvGraphMemcpyNodeGetParams(node, &driver));
  CHECK(driver.srcDevice == word + 1);
  driver.srcDevice = word + 2;
  REQUIRE_OK(hipDrvGraphMemcpyNodeSetParams(node, &driver));
  run(graph);
  CHECK(words.read() == Words{2, 1, 2});

  hipMemcpy3DParms runtime{};
  REQUIRE_OK(hipGraphMemcpyNodeGetParams(node, &runtime));
  runtime.dstPtr.ptr = word + 1;
  REQUIRE_OK(hipGraphMemcpyNodeSetParams(node, &runtime));
  run(graph);
  CHECK(words.read() == Words{2, 2, 2});
}

TEST_CASE("a launch has finished with pageable memory when it returns") {
  const DeviceArray<unsigned> word;
  unsigned input = 0;
  unsigned output = 0;
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REQUIRE_OK(hipMemcpyAsync(word.data(), &input, 4, hipMemcpyHostToDevice, stream));
  appendDigit<<<1, 1, 0, stream>>>(word.data(), 7);
  REQUIRE_OK(hipMemcpyAsync(&output, word.data(), 4, hipMemcpyDeviceToHost, stream));
  // It is still free to return before the rest.
  std::counting_semaphore<> returned(0);
  const auto awaitReturn = [](void* data) {
    static_cast<std::counting_semaphore<>*>(data)->acquire();
  };
  REQUIRE_OK(hipLaunchHostFunc(stream, awaitReturn, &returned));
  const Exec exec = instantiate(endCapture(stream));
  for (input = 1; input <= 5; ++input) {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    CHECK(output == inOrder({input, 7}));
    returned.release();
  }
  REQUIRE_OK(hipStreamSynchronize(stream));
}

TEST_CASE("every root sees what its stream copied before the launch") {
  if (HIP_VERSION_MAJOR >= 7) skipOnStock("7.2 lets roots on other queues start early");
  const DeviceArray<unsigned> input;
  const DeviceArray<unsigned> outputs(4);
  const Graph graph = makeGraph();
  for (size_t i = 0; i < 4; ++i) addKernel(graph, {}, copyWord, outputs.data() + i, input.data());
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  for (unsigned value = 1; value <= 20; ++value) {
    REQUIRE_OK(hipMemcpyAsync(input.data(), &value, 4, hipMemcpyHostToDevice, stream));
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
    REQUIRE(outputs.read() == Words(4, value));
  }
}

TEST_CASE("a child on a parallel branch lies wholly between its neighbours") {
  skipOnStock("lets such children race");
  constexpr size_t kBranches = 3;
  const DeviceArray<unsigned> values(2 * kBranches);
  const Graph graph = makeGraph();
  for (size_t branch = 0; branch < kBranches; ++branch) {
    const Graph child = makeGraph();
    Nodes before;
    for (unsigned* value : {values.data() + 2 * branch, values.data() + 2 * branch + 1}) {
      before.push_back(addKernel(graph, {}, appendDigit, value, 1));
      addKernel(child, {addKernel(child, {}, appendDigit, value, 2)}, appendDigit, value, 3);
    }
    hipGraphNode_t node = addChild(graph, before, child);
    addKernel(graph, {node}, appendDigit, values.data() + 2 * branch, 4);
    addKernel(graph, {node}, appendDigit, values.data() + 2 * branch + 1, 4);
  }
  run(graph);
  CHECK(values.read() == Words(2 * kBranches, inOrder({1, 2, 3, 4})));
}

TEST_CASE("an update of 8,192 nodes applies wholly or not at all") {
  skipOnStock("keeps what it updated before it met the mismatch");
  constexpr unsigned kNodes = 8192;
  const DeviceArray<unsigned> value;
  const auto chain = [&](unsigned offset, bool endsEmpty) {
    Graph graph = makeGraph();
    Nodes last;
    for (unsigned i = 0; i < kNodes; ++i) {
      last = {endsEmpty && i + 1 == kNodes
                  ? addEmpty(graph, last)
                  : addKernel(graph, last, appendDigit, value.data(), i + offset)};
    }
    return graph;
  };
  const Exec exec = instantiate(chain(0, false));
  CHECK(update(exec, chain(1, false)) == hipGraphExecUpdateSuccess);
  CHECK(update(exec, chain(2, true)) == hipGraphExecUpdateErrorNodeTypeChanged);
  launchAndWait(exec);
  unsigned expected = 0;
  for (unsigned i = 0; i < kNodes; ++i) expected = withDigit(expected, i + 1);
  CHECK(value.read()[0] == expected);
}

TEST_CASE("a kernel's name stays text in DOT") {
  skipOnStock("writes names unescaped");
  const Graph graph = makeGraph();
  addEmpty(graph, {addKernel(graph, {}, awkwardlyNamed)});
  const std::string dot = dotOf(graph, GENERATE(0, 1) * hipGraphDebugDotFlagsVerbose);
  CHECK(dot.find(R"(label="0\nKERNEL\na\"b\\N&amp;lt;c)") != std::string::npos);
  CHECK(dot.find("graph_0_node_0 -> graph_0_node_1;") != std::string::npos);
  CHECK(hipGraphDebugDotPrint(graph, "/dev/full", 0) == hipErrorOperatingSystem);
}
