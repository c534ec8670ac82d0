// Where a program's device code comes from, what loading it costs, and what a reset does to it.

#include <dlfcn.h>

#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <semaphore>
#include <sstream>
#include <thread>

#include "kpack/writer.hpp"
#include "output.hpp"
#include "support.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void** __hipRegisterFatBinary(const void* wrapper);
extern "C" void __hipRegisterFunction(void**, const void*, char*, const char*, unsigned, void*,
                                      void*, dim3*, dim3*, int*);
extern "C" void __hipUnregisterFatBinary(void** binary);
// NOLINTEND(bugprone-reserved-identifier)

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::DeviceArray;
using test::kpack::archiveOf;
using test::kpack::littleEndian;
using Module = test::Owned<hipModule_t, hipModuleUnload>;

std::string contentOf(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

std::string gpuTarget() {
  hipDeviceProp_t properties{};
  REQUIRE_OK(hipGetDeviceProperties(&properties, 0));
  return properties.gcnArchName;
}

std::string gpuProcessor() { return gpuTarget().substr(0, gpuTarget().find(':')); }

std::string bareModule() { return contentOf(MODULES "bare-" + gpuProcessor()); }

long statusField(const fs::path& status, const std::string& name) {
  const std::string text = contentOf(status);
  return std::stol(text.substr(text.find('\n' + name + ':') + name.size() + 2));
}

// Registers the test module's kernel addUp by hand, and then spoils the wrapper and the name.
class Registered {
 public:
  static constexpr uint64_t kPlain = 0x1'4849'5046;
  static constexpr uint64_t kKpack = 0x1'4b50'4948;

  Registered(uint64_t magic, const void* contents, uint64_t unit = 0)
      : wrapper_{magic, reinterpret_cast<uint64_t>(contents), unit},
        binary_(__hipRegisterFatBinary(&wrapper_)) {
    __hipRegisterFunction(binary_, this, name_.data(), name_.data(), 0, nullptr, nullptr, nullptr,
                          nullptr, nullptr);
    wrapper_ = {};
    name_[0] = '?';
  }
  Registered(const Registered&) = delete;
  ~Registered() { __hipUnregisterFatBinary(binary_); }

  // Loads the code on the current GPU. Nothing runs, as the module's managed variable is unbound.
  hipError_t load() const {
    hipFuncAttributes attributes{};
    return hipFuncGetAttributes(&attributes, this);
  }

  hipError_t launchWithoutArguments() const {
    return hipLaunchKernel(this, 1, 1, nullptr, 0, nullptr);
  }

 private:
  std::array<uint64_t, 3> wrapper_;
  std::string name_ = "addUp";
  void** binary_;
};

TEST_CASE("a wrapper and its names need not outlive their registration") {
  test::skipOnStock("6.3 takes no bare code object in a wrapper");
  test::requireGpus(2);
  const std::string module = bareModule();
  const Registered registered(Registered::kPlain, module.data());
  for (const int gpu : {1, 0}) {
    REQUIRE_OK(hipSetDevice(gpu));
    CHECK(registered.load() == hipSuccess);
  }
}

TEST_CASE("a library whose kernels are in a kpack archive runs") {
  test::skipOnStock("reads no kpack archives before 7.13");
  REQUIRE(contentOf(MODULES "split_plugin.so").find("amdhsa.kernels") == std::string::npos);
  void* plugin = dlopen(MODULES "split_plugin.so", RTLD_NOW);
  REQUIRE(plugin != nullptr);
  const DeviceArray<int> value;
  int* data = value.data();
  void* arguments[] = {static_cast<void*>(&data)};
  void* kernel = reinterpret_cast<void* (*)()>(dlsym(plugin, "pluginKernel"))();
  REQUIRE_OK(hipLaunchKernel(kernel, 1, 1, arguments, 0, nullptr));
  CHECK(value.read()[0] == 7);
  dlclose(plugin);
}

TEST_CASE("the search of kpack archives goes on after a miss or damage") {
  test::skipOnStock("reads no kpack archives before 7.13");
  const std::string target = gpuTarget();
  const std::string processor = gpuProcessor();
  if (target == processor) SKIP("the GPU has no settings");
  const fs::path folder = MODULES "archives-" + std::to_string(getpid());
  fs::create_directories(folder);
  const bool compresses = GENERATE(false, true);
  const std::string module = bareModule();
  std::ofstream(folder / "broken") << "KPAK";
  std::ofstream(folder / target) << archiveOf({{"lib#0", {{target, module}}}}, compresses);
  std::ofstream(folder / processor) << archiveOf({{"lib#0", {{processor, "a worse match"}}},
                                                  {"lib#1", {{processor, module}}},
                                                  {"lib#2", {{processor, module.substr(0, 99)}}}},
                                                 compresses);
  const std::string reference =
      test::kpack::referenceTo("lib", {folder / "broken", folder / "@GFXARCH@"});
  CHECK(Registered(Registered::kKpack, reference.data(), 0).load() == hipSuccess);
  CHECK(Registered(Registered::kKpack, reference.data(), 1).load() == hipSuccess);
  CHECK(Registered(Registered::kKpack, reference.data(), 2).load() == hipErrorInvalidImage);
  CHECK(Registered(Registered::kKpack, reference.data(), 3).load() == hipErrorInvalidImage);
  fs::remove_all(folder);
}

// CTest runs these two with the variables that they name.
TEST_CASE("ROCM_KPACK_PATH and its prefix form name archives", "[.]") {
  const std::string reference = test::kpack::referenceTo("split_plugin.so", {"/nowhere"});
  const Registered registered(Registered::kKpack, reference.data());
  // The plugin's code is found, and has no kernel of that name.
  CHECK(registered.load() == hipErrorInvalidDeviceFunction);
}

TEST_CASE("ROCM_KPACK_DISABLE is named as the cause", "[.]") {
  const std::string reference = test::kpack::referenceTo("split_plugin.so", {"/nowhere"});
  const Registered registered(Registered::kKpack, reference.data());
  CHECK(test::outputOf(stderr, [&] {
          std::ignore = registered.launchWithoutArguments();
        }).find("ROCM_KPACK_DISABLE") != std::string::npos);
}

TEST_CASE("code that names LLVM's new triple loads") {
  std::string module = bareModule();
  const size_t triple = module.find("amdgcn-amd-amdhsa--");
  REQUIRE(triple != std::string::npos);
  module.replace(triple, 6, "amdgpu");
  Module loaded;
  CHECK(hipModuleLoadData(loaded.out(), module.data()) == hipSuccess);
}

TEST_CASE("loading from a large compressed bundle takes memory for one entry only") {
  test::skipOnStock("unpacks the whole bundle");
  constexpr uint64_t kOtherBytes = uint64_t{128} << 20;
  constexpr uint64_t kHeaderBytes = 4096;
  const std::string module = bareModule();
  const auto entry = [](uint64_t offset, uint64_t size, const std::string& target) {
    const std::string id = "hipv4-amdgcn-amd-amdhsa--" + target;
    return littleEndian(offset) + littleEndian(size) + littleEndian(id.size()) + id;
  };
  std::string raw = "__CLANG_OFFLOAD_BUNDLE__" + littleEndian(uint64_t{2}) +
                    entry(kHeaderBytes, kOtherBytes, "gfx900") +
                    entry(kHeaderBytes + kOtherBytes, module.size(), gpuProcessor());
  raw.reserve(kHeaderBytes + kOtherBytes + module.size());
  raw.resize(kHeaderBytes + kOtherBytes);
  raw += module;
  std::string frame(size_t{1} << 20, '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), raw.data(), raw.size(), 1));
  const std::string bundle = "CCOB" + littleEndian(0x1'0003U) + littleEndian(32 + frame.size()) +
                             littleEndian(raw.size()) + littleEndian(uint64_t{0}) + frame;
  std::string().swap(raw);

  Module warm;
  REQUIRE_OK(hipModuleLoadData(warm.out(), module.data()));
  REQUIRE((std::ofstream("/proc/self/clear_refs") << "5" << std::flush).good());  // resets the peak
  const long before = statusField("/proc/self/status", "VmHWM");
  Module loaded;
  REQUIRE_OK(hipModuleLoadData(loaded.out(), bundle.data()));
  CHECK(statusField("/proc/self/status", "VmHWM") - before < 16 * 1024L);  // KiB
}

__global__ void launchedOnce(int* value) { *value = 5; }

// The loading thread touches a page that it may not read, and stays in the handler until told.
struct Trap {
  std::binary_semaphore entered{0};
  std::binary_semaphore released{0};
  std::atomic<bool> gaveUp = false;
  void* pages = nullptr;
  size_t bytes = 0;
} trap;

TEST_CASE("a slow load does not hold up another thread's first launch") {
  test::skipOnStock("holds one lock");
  const std::string module = bareModule();
  const DeviceArray<int> value;
  trap.bytes = module.size();
  trap.pages = mmap(nullptr, trap.bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  module.copy(static_cast<char*>(trap.pages), trap.bytes);
  mprotect(trap.pages, trap.bytes, PROT_NONE);
  const auto previous = std::signal(SIGSEGV, [](int) {
    trap.entered.release();
    trap.gaveUp = !trap.released.try_acquire_for(60s);
    mprotect(trap.pages, trap.bytes, PROT_READ);
  });
  {
    const Registered slow(Registered::kPlain, trap.pages);
    hipError_t loaded = hipErrorUnknown;
    std::thread loader([&] { loaded = slow.load(); });
    trap.entered.acquire();
    launchedOnce<<<1, 1>>>(value.data());
    trap.released.release();
    loader.join();
    CHECK(loaded == hipSuccess);
  }
  std::signal(SIGSEGV, previous);
  munmap(trap.pages, trap.bytes);
  CHECK_FALSE(trap.gaveUp);
  CHECK(value.read()[0] == 5);
}

long wakeUpsOfHostcallThreads() {
  long total = 0;
  for (const auto& task : fs::directory_iterator("/proc/self/task")) {
    if (contentOf(task.path() / "comm") != "hipshot-printf\n") continue;
    total += statusField(task.path() / "status", "voluntary_ctxt_switches");
  }
  return total;
}

TEST_CASE("the hostcall layout with phases is served, even with no ring, and then left idle") {
  test::skipOnStock("has the other layout");
  Module module;
  hipFunction_t borrow = nullptr;
  REQUIRE_OK(hipModuleLoad(module.out(), MODULES "phase_hostcall"));
  REQUIRE_OK(hipModuleGetFunction(&borrow, module, "borrow"));
  const DeviceArray<unsigned> results(3);
  unsigned* data = results.data();
  void* arguments[] = {static_cast<void*>(&data)};
  REQUIRE_OK(hipModuleLaunchKernel(borrow, 3, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(results.read() == std::vector<unsigned>{100, 101, 102});

  const long before = wakeUpsOfHostcallThreads();
  REQUIRE(before > 0);
  std::this_thread::sleep_for(1s);
  CHECK(wakeUpsOfHostcallThreads() - before < 100);
}

__device__ int initialised = 10;
__device__ int zeroed;
__constant__ int constant = 200;

__global__ void bump(int* sum) {
  static int local = 3000;
  *sum = initialised++ + zeroed++ + constant + local++;
}

int bumped() {
  const DeviceArray<int> sum;
  bump<<<1, 1>>>(sum.data());
  return sum.read()[0];
}

TEST_CASE("a reset gives device variables their initial values") {
  test::skipOnStock("keeps their values");
  CHECK(bumped() == 3210);
  const int other = 500;
  REQUIRE_OK(hipMemcpyToSymbol(constant, &other, sizeof other));
  CHECK(bumped() == 3513);
  REQUIRE_OK(hipDeviceReset());
  CHECK(bumped() == 3210);
}

TEST_CASE("loading code and asking about the GPU map no compiler") {
  test::skipOnStock("links comgr");
  Module module;
  REQUIRE_OK(hipModuleLoadData(module.out(), bareModule().data()));
  CHECK(DeviceArray<int>().read()[0] == 0);
  CHECK(contentOf("/proc/self/maps").find("libamd_comgr") == std::string::npos);
}

}  // namespace
