// Modules: the forms that device code comes in, and the launches that take a function handle.

#include <elf.h>
#include <hip/hip_ext.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <zlib.h>
#include <zstd.h>

#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <fstream>
#include <iterator>

#include "module.hpp"
#include "output.hpp"
#include "support.hpp"

namespace {

using test::DeviceArray;
using Module = test::Owned<hipModule_t, hipModuleUnload>;
using Triple = std::array<unsigned, 3>;

// "bare" is a code object outside any bundle, so there is one for each kind of GPU.
std::string pathOf(const std::string& name) {
  if (name != "bare") return MODULES + name;
  hipDeviceProp_t properties{};
  REQUIRE_OK(hipGetDeviceProperties(&properties, 0));
  const std::string target = properties.gcnArchName;
  return MODULES "bare-" + target.substr(0, target.find(':'));
}

std::string contentOf(const std::string& name) {
  std::ifstream file(pathOf(name), std::ios::binary);
  REQUIRE(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

Module load(const std::string& name) {
  Module module;
  REQUIRE_OK(hipModuleLoad(module.out(), pathOf(name).c_str()));
  return module;
}

// From a file, whose size the runtime knows.
hipError_t tryLoading(const std::string& content) {
  const std::string path = MODULES "scratch-" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << content;
  Module module;
  const hipError_t result = hipModuleLoad(module.out(), path.c_str());
  std::remove(path.c_str());
  return result;
}

hipFunction_t functionOf(hipModule_t module, const char* name) {
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipModuleGetFunction(&function, module, name));
  return function;
}

template <class... Values>
hipError_t launchOne(hipFunction_t function, Values... values) {
  void* arguments[] = {static_cast<void*>(&values)...};
  return hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
}

// The module's variables start with a sum of 65.
int addUp(hipModule_t module) {
  const DeviceArray<int> sum;
  REQUIRE_OK(launchOne(functionOf(module, "addUp"), sum.data(), 100));
  return sum.read()[0];
}

template <class... Fields>
std::string bytesOf(Fields... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

template <class T>
T structAt(const std::string& content, size_t offset) {
  T value;
  std::memcpy(&value, &content.at(offset), sizeof value);
  return value;
}

std::string bundleOf(const std::vector<std::pair<std::string, std::string>>& entries) {
  constexpr size_t kPage = 4096;
  std::string header = "__CLANG_OFFLOAD_BUNDLE__" + bytesOf(entries.size());
  std::string contents;
  for (const auto& [id, content] : entries) {
    header += bytesOf(kPage + contents.size(), content.size(), id.size()) + id;
    contents += content;
    contents.resize((contents.size() / kPage + 1) * kPage);
  }
  header.resize(kPage);
  return header + contents;
}

std::string compressed(const std::string& raw, uint16_t version, bool withZstd) {
  std::string stream(2 * raw.size(), '\0');
  uLongf size = stream.size();
  if (withZstd) {
    size = ZSTD_compress(stream.data(), size, raw.data(), raw.size(), 1);
  } else {
    compress(reinterpret_cast<Bytef*>(stream.data()), &size,
             reinterpret_cast<const Bytef*>(raw.data()), raw.size());
  }
  stream.resize(size);
  const std::string sizes = version == 1   ? bytesOf(uint32_t(raw.size()))
                            : version == 2 ? bytesOf(uint32_t(24 + size), uint32_t(raw.size()))
                                           : bytesOf(32 + size, raw.size());
  return "CCOB" + bytesOf(version, uint16_t{withZstd}) + sizes + bytesOf(uint64_t{0}) + stream;
}

std::string gpuTarget() {
  hipDeviceProp_t properties{};
  REQUIRE_OK(hipGetDeviceProperties(&properties, 0));
  return properties.gcnArchName;
}

Triple tripleOf(const unsigned (&values)[3]) { return std::to_array(values); }

Shape shapeOf(hipModule_t module, dim3 workItems, dim3 block) {
  const DeviceArray<Shape> shape;
  struct {
    Shape* shape;
    dim3 block;
  } arguments = {shape.data(), block};
  size_t size = sizeof arguments;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  REQUIRE_OK(hipExtModuleLaunchKernel(functionOf(module, "describe"), workItems.x, workItems.y,
                                      workItems.z, block.x, block.y, block.z, 0, nullptr, nullptr,
                                      extra));
  return shape.read()[0];
}

TEST_CASE("every version of code object learns the shape of its launch") {
  const std::string name = GENERATE("v4", "v5", "v6", "unoptimised");
  CAPTURE(name);
  const Module module = load(name);

  const Shape whole = shapeOf(module, {10, 9, 8}, {5, 3, 2});
  CHECK(whole.workItems == 720);
  CHECK(tripleOf(whole.blocks) == Triple{2, 3, 4});
  CHECK(tripleOf(whole.firstBlockSize) == Triple{5, 3, 2});
  CHECK(tripleOf(whole.lastBlockSize) == Triple{5, 3, 2});
  CHECK(tripleOf(whole.extent) == Triple{10, 9, 8});

  const Shape partial = shapeOf(module, {13, 8, 5}, {5, 3, 2});
  CHECK(partial.workItems == 520);
  CHECK(tripleOf(partial.blocks) == Triple{3, 3, 3});
  CHECK(tripleOf(partial.firstBlockSize) == Triple{5, 3, 2});
  CHECK(tripleOf(partial.lastBlockSize) == Triple{3, 2, 1});
  CHECK(tripleOf(partial.extent) == Triple{13, 8, 5});

  CHECK(test::outputOf(stdout, [&] {
          std::ignore = launchOne(functionOf(module, "greet"), 12);
          std::ignore = hipDeviceSynchronize();
        }) == "module 12\n");
}

TEST_CASE("a kernel that reads its own packet gets a base one") {
  test::skipOnStock("has only base packets");
  const Module module = load("v4");
  const DeviceArray<Shape> shape;
  const HipshotEmulatorCounters counters = test::countDuring([&] {
    REQUIRE_OK(launchOne(functionOf(module, "describe"), shape.data(), dim3()));
    REQUIRE_OK(hipDeviceSynchronize());
  });
  CHECK(counters.baseDispatches == 1);
  CHECK(test::dispatchesOf(counters) == 1);
}

TEST_CASE("a module has variables of its own, however it is packed") {
  const std::string name = GENERATE("v5", "compressed", "bare");
  CAPTURE(name);
  const Module fromFile = load(name);
  Module fromMemory;
  std::string content = contentOf(name);
  REQUIRE_OK(hipModuleLoadData(fromMemory.out(), content.data()));
  if (!test::runsOnStock()) std::ranges::fill(content, 0);  // Stock goes on using it.

  void* address = nullptr;
  size_t size = 0;
  REQUIRE_OK(hipModuleGetGlobal(&address, &size, fromFile, "table"));
  CHECK(size == 12);
  REQUIRE_OK(hipMemset(address, 0, 8));
  CHECK(addUp(fromFile) == 135);
  CHECK(addUp(fromMemory) == 165);
  REQUIRE_OK(hipModuleGetGlobal(&address, &size, fromMemory, "shared"));
  CHECK(size == 4);
  CHECK(*static_cast<int*>(address) == 6);

  hipFunction_t function = nullptr;
  CHECK(hipModuleGetFunction(&function, fromFile, "table") == hipErrorNotFound);
  CHECK(hipModuleGetGlobal(&address, &size, fromFile, "addUp") == hipErrorNotFound);
}

TEST_CASE("each version and method of compression loads") {
  test::skipOnStock("reads only version 2, and checks its hash");
  const auto version = GENERATE(as<uint16_t>(), 1, 2, 3);
  const bool withZstd = GENERATE(false, true);
  CAPTURE(version, withZstd);
  const std::string content = compressed(contentOf("v5"), version, withZstd);
  Module module;
  REQUIRE_OK(hipModuleLoadData(module.out(), content.data()));
  CHECK(addUp(module) == 165);
  CHECK(tryLoading(content) == hipSuccess);
  CHECK(tryLoading(content.substr(0, content.size() - 1)) == hipErrorInvalidImage);
}

TEST_CASE("the entry that suits the GPU best is taken from a bundle") {
  test::skipOnStock("takes any entry that is compatible");
  const std::string id = "hipv4-amdgcn-amd-amdhsa--";
  const std::string target = gpuTarget();
  const std::string processor = target.substr(0, target.find(':'));
  if (target == processor) SKIP("the GPU has no settings");
  const std::string opposite = processor + (target.ends_with('-') ? ":xnack+" : ":xnack-");
  const std::string bundle = bundleOf({{"host-x86_64-unknown-linux-gnu-", ""},
                                       {id + processor, "a worse match"},
                                       {id + target, contentOf("bare")},
                                       {id + opposite, "no match"},
                                       {id + "gfx900", contentOf("foreign")}});
  Module module;
  REQUIRE_OK(hipModuleLoadData(module.out(), bundle.data()));
  CHECK(addUp(module) == 165);
}

// A library may try each of its modules in turn, so this is no mistake, and nothing is printed.
TEST_CASE("code that cannot run is refused") {
  test::skipOnStock("has other errors for some");
  const std::string foreign = contentOf("foreign");
  for (const std::string& content :
       {foreign, bundleOf({{"hipv4-amdgcn-amd-amdhsa--gfx900", foreign}}),
        bundleOf({{"hip-spirv64-amd-amdhsa--amdgcnspirv", "x"}})}) {
    hipError_t result = hipSuccess;
    CHECK(test::outputOf(stderr, [&] { result = tryLoading(content); }).empty());
    CHECK(result == hipErrorNoBinaryForGpu);
  }
}

TEST_CASE("a truncated or damaged file is refused") {
  Module module;
  CHECK(hipModuleLoad(module.out(), MODULES "missing") == hipErrorFileNotFound);
  test::skipOnStock("crashes on some");
  CHECK(hipModuleLoad(module.out(), MODULES) == hipErrorInvalidImage);
  CHECK(hipModuleLoadData(module.out(), "") == hipErrorInvalidImage);
  CHECK(tryLoading("not a module") == hipErrorInvalidImage);
  CHECK(tryLoading(contentOf("plugin.so")) == hipErrorInvalidImage);
  for (const char* name : {"v5", "compressed", "bare"}) {
    const std::string content = contentOf(name);
    for (size_t size = 0; size < content.size(); size += size / 4 + 1) {
      CAPTURE(name, size);
      REQUIRE(tryLoading(content.substr(0, size)) == hipErrorInvalidImage);
    }
  }
  for (const size_t field : {size_t{EI_CLASS}, size_t{EI_ABIVERSION}, offsetof(Elf64_Ehdr, e_type),
                             offsetof(Elf64_Ehdr, e_machine), offsetof(Elf64_Ehdr, e_phoff) + 3,
                             offsetof(Elf64_Ehdr, e_shoff) + 7, offsetof(Elf64_Ehdr, e_phentsize),
                             offsetof(Elf64_Ehdr, e_shnum), offsetof(Elf64_Ehdr, e_shstrndx)}) {
    CAPTURE(field);
    std::string content = contentOf("bare");
    content[field] = '\x7f';
    CHECK(tryLoading(content) == hipErrorInvalidImage);
  }
}

// The fuzzer of tests/fuzz goes further. Damage to the code itself shows only when it runs.
TEST_CASE("damage to any word that a loader reads is refused or harmless", "[.damage]") {
  std::string content = contentOf("bare");
  const auto header = structAt<Elf64_Ehdr>(content, 0);
  std::vector<std::pair<size_t, size_t>> parts = {
      {0, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr)},
      {header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)}};
  constexpr size_t kFirstKernelOrSo = 1024;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = structAt<Elf64_Shdr>(content, header.e_shoff + i * sizeof(Elf64_Shdr));
    if (section.sh_type == SHT_NOTE || section.sh_type == SHT_SYMTAB ||
        section.sh_type == SHT_RELA) {
      parts.emplace_back(section.sh_offset, std::min(section.sh_size, kFirstKernelOrSo));
    }
  }
  REQUIRE(parts.size() == 5);
  int refused = 0;
  for (const auto& [start, size] : parts) {
    for (size_t at = start; at < start + size; at += 2) {
      CAPTURE(at);
      content[at] ^= '\x81';
      const hipError_t result = tryLoading(content);
      content[at] ^= '\x81';
      REQUIRE((result == hipSuccess || result == hipErrorInvalidImage ||
               result == hipErrorNoBinaryForGpu));
      refused += result != hipSuccess ? 1 : 0;
    }
  }
  CHECK(refused > 0);
  CHECK(addUp(load("bare")) == 165);
}

TEST_CASE("an image in memory that runs into an unreadable page is refused") {
  test::skipOnStock("crashes");
  constexpr size_t kRoom = size_t{1} << 20;
  const std::string raw = contentOf("v5");
  const std::string image =
      GENERATE_COPY(raw, contentOf("bare"), compressed(raw, 1, true), compressed(raw, 3, false));
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages, kRoom, PROT_READ | PROT_WRITE) == 0);
  for (const size_t size : {size_t{40}, image.size() / 8, image.size()}) {
    CAPTURE(size);
    image.copy(pages + kRoom - size, size);
    Module module;
    CHECK(hipModuleLoadData(module.out(), pages + kRoom - size) ==
          (size == image.size() ? hipSuccess : hipErrorInvalidImage));
  }
  munmap(pages, 2 * kRoom);
}

TEST_CASE("a variable that lies outside the code object is refused") {
  test::skipOnStock("does not check");
  std::string content = contentOf("bare");
  const std::string tableSize = bytesOf(uint64_t{12});
  const std::string globalObject(1, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT));
  int changed = 0;
  for (size_t at = 0; at + sizeof(Elf64_Sym) <= content.size(); at += 8) {
    const size_t size = at + offsetof(Elf64_Sym, st_size);
    if (content.compare(at + offsetof(Elf64_Sym, st_info), 1, globalObject) != 0 ||
        content.compare(size, tableSize.size(), tableSize) != 0) {
      continue;
    }
    content[size + 2] = 1;
    ++changed;
  }
  REQUIRE(changed > 0);
  CHECK(tryLoading(content) == hipErrorInvalidImage);
}

TEST_CASE("a bad module launch is refused") {
  const Module module = load("bare");
  hipFunction_t function = functionOf(module, "describe");
  const DeviceArray<Shape> shape;
  Shape* to = shape.data();
  dim3 block;
  void* arguments[] = {static_cast<void*>(&to), &block};
  void* badExtra[] = {HIP_LAUNCH_PARAM_END};
  const auto launch = [&](hipFunction_t kernel, unsigned rows, void** parameters, void** extra) {
    return hipModuleLaunchKernel(kernel, 1, rows, 1, 1, 1, 1, 0, nullptr, parameters, extra);
  };
  CHECK(launch(nullptr, 1, arguments, nullptr) == hipErrorInvalidHandle);
  CHECK(launch(function, 1, arguments, badExtra) == hipErrorInvalidValue);
  CHECK(launch(function, 1, nullptr, badExtra) == hipErrorInvalidValue);
  // It was compiled for whole blocks.
  CHECK(hipExtModuleLaunchKernel(function, 5, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr) ==
        hipErrorInvalidValue);
  CHECK(shape.read()[0].workItems == 0);

  test::skipOnStock("6.3 has another code for an empty grid, and does not check maxGridSize");
  CHECK(launch(function, 0, arguments, nullptr) == hipErrorInvalidValue);
  CHECK(launch(function, 65'537, arguments, nullptr) == hipErrorInvalidValue);
}

TEST_CASE("a module's functions run on its own GPU alone") {
  test::requireGpus(2);
  REQUIRE_OK(hipSetDevice(1));
  const Module module = load("v5");
  CHECK(addUp(module) == 165);
  hipFunction_t function = functionOf(module, "greet");
  REQUIRE_OK(hipSetDevice(0));
  CHECK(launchOne(function, 0) == hipErrorInvalidDevice);
}

TEST_CASE("unloading kills a module's handles, but not a graph's use of its code") {
  test::skipOnStock("uses the freed function");
  hipModule_t module = load("v5").release();
  hipFunction_t function = functionOf(module, "addUp");
  const DeviceArray<int> sum;
  int* to = sum.data();
  int extra = 0;
  void* arguments[] = {static_cast<void*>(&to), &extra};
  const hipKernelNodeParams params = {
      .blockDim = 1, .func = function, .gridDim = 1, .kernelParams = arguments};
  const test::Graph graph = test::makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  REQUIRE_OK(launchOne(function, to, 0));
  REQUIRE_OK(hipModuleUnload(module));
  CHECK(sum.read()[0] == 65);

  CHECK(hipModuleUnload(module) == hipErrorNotFound);
  CHECK(launchOne(function, to, 0) == hipErrorInvalidHandle);
  test::launchAndWait(test::instantiate(graph));
  CHECK(sum.read()[0] == 66);
}

size_t loadedCodeObjects() {
  hsa_ven_amd_loader_1_03_pfn_t loader{};
  REQUIRE(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader,
                                               &loader) == HSA_STATUS_SUCCESS);
  size_t count = 0;
  const auto tally = [](hsa_executable_t /*executable*/, void* total) {
    ++*static_cast<size_t*>(total);
    return HSA_STATUS_SUCCESS;
  };
  REQUIRE(loader.hsa_ven_amd_loader_iterate_executables(tally, &count) == HSA_STATUS_SUCCESS);
  return count;
}

TEST_CASE("an exec that is edited from module to module keeps only a few of them loaded") {
  test::skipOnStock("uses the freed function");
  constexpr int kModules = 40;
  const DeviceArray<int> sums(kModules);
  const size_t before = loadedCodeObjects();
  const test::Graph graph = test::makeGraph();
  hipGraphNode_t node = test::addKernel(graph, {}, test::appendDigit, nullptr, 0);
  const test::Exec exec = test::instantiate(graph);
  for (int round = 0; round < kModules; ++round) {
    int* to = sums.data() + round;
    int extra = 0;
    void* arguments[] = {static_cast<void*>(&to), &extra};
    Module module = load("v5");
    const hipKernelNodeParams params = {.func = functionOf(module, "addUp"),
                                        .kernelParams = arguments};
    REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &params));
    REQUIRE_OK(hipModuleUnload(module.release()));
    test::launchAndWait(exec);
  }
  CHECK(sums.read() == std::vector(kModules, 65));
  CHECK(loadedCodeObjects() <= before + kModules / 3);
}

hipError_t rotateThrice(hipModule_t module, const DeviceArray<unsigned>& values) {
  unsigned* data = values.data();
  int rounds = 3;
  void* arguments[] = {static_cast<void*>(&data), &rounds};
  return hipModuleLaunchCooperativeKernel(functionOf(module, "rotate"), 5, 1, 1, 128, 1, 1, 0,
                                          nullptr, arguments);
}

TEST_CASE("a cooperative grid meets at its barrier") {
  const std::string name = GENERATE("v4", "v5", "atomic_barrier");
  if (name == "atomic_barrier" && !pathOf("bare").starts_with(MODULES "bare-gfx9")) return;
  const Module module = load(name);
  const DeviceArray<unsigned> values({0, 1, 2, 3, 4});
  REQUIRE_OK(rotateThrice(module, values));
  CHECK(values.read() == std::vector<unsigned>{3, 4, 0, 1, 2});
}

TEST_CASE("buffered printf has printed, in order, when its stream is idle") {
  test::skipOnStock("overruns the heap when a format is not a constant");
  const Module module = load("buffered_printf");
  hipFunction_t report = functionOf(module, "report");
  const DeviceArray<char> format(std::vector{'n', '=', '%', 'd', '\n', '\0'});
  const std::string text = test::outputOf(stdout, [&] {
    for (const int number : {1, -2}) CHECK(launchOne(report, format.data(), number) == hipSuccess);
    CHECK(hipStreamSynchronize(nullptr) == hipSuccess);
  });
  CHECK(text == "a:b, 1  0.50 100%\nn=1\na:b, -2 -1.00 100%\nn=-2\n");
}

TEST_CASE("buffered printf prints at each launch of a graph") {
  test::skipOnStock("prints nothing");
  const Module module = load("buffered_printf");
  int number = 4;
  void* arguments[] = {&number};
  const hipKernelNodeParams params = {
      .blockDim = 2, .func = functionOf(module, "greet"), .gridDim = 1, .kernelParams = arguments};
  const test::Graph graph = test::makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  const test::Exec exec = test::instantiate(graph);
  for (int round = 0; round < 2; ++round) {
    CHECK(test::outputOf(stdout, [&] { test::launchAndWait(exec); }) == "module 4\nmodule 4\n");
  }
}

}  // namespace
