// Target matching, the stub cache, printf's formats, metadata notes, bundles, kpack archives,
// and the compiling of our own kernels.

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstring>
#include <vector>

#include "code/bundle.hpp"
#include "code/device_printf.hpp"
#include "code/kpack_archive.hpp"
#include "code/metadata.hpp"
#include "code/stub_cache.hpp"
#include "code/target.hpp"
#include "embedded/blit_kernels.hpp"
#include "kpack/writer.hpp"
#include "work/blit_arguments.hpp"

namespace hipshot::code {
namespace {

int score(std::string_view target, const std::string& gpu) {
  return suitability(target, device::Isa::parse("amdgcn-amd-amdhsa--" + gpu));
}

void append(std::vector<uint64_t>& words, int value) { words.push_back(unsigned(value)); }
void append(std::vector<uint64_t>& words, long value) { words.push_back(value); }
void append(std::vector<uint64_t>& words, double value) {
  words.push_back(std::bit_cast<uint64_t>(value));
}
void append(std::vector<uint64_t>& words, std::string_view text) {
  const size_t start = words.size();
  words.resize(start + text.size() / 8 + 1);
  std::memcpy(&words[start], text.data(), text.size());
}

template <class... Values>
std::string printed(Values... values) {
  std::vector<uint64_t> words;
  (append(words, values), ...);
  return formatDevicePrintf(words);
}

TEST_CASE("a target is found in each spelling of a name") {
  CHECK(targetIn("hipv4-amdgcn-amd-amdhsa--gfx942:xnack-") == "gfx942:xnack-");
  CHECK(targetIn("hip-amdgcn-amd-amdhsa-gfx90a") == "gfx90a");
  CHECK(targetIn("hip-amdgcn-amd-amdhsa-unknown-gfx11-generic") == "gfx11-generic");
  CHECK(targetIn("amdgcn-amd-amdhsa--gfx1100") == "gfx1100");
  CHECK(targetIn("amdgpu9.50-amd-amdhsa-unknown-gfx950") == "gfx950");
  CHECK(targetIn("hip-amdgpu10.31-amd-amdhsa--gfx1031") == "gfx1031");
  CHECK_FALSE(targetIn("host-x86_64-unknown-linux-gnu-"));
  CHECK_FALSE(targetIn("hip-spirv64-amd-amdhsa--amdgcnspirv"));
}

TEST_CASE("the processor and every setting that the code names must be the GPU's") {
  const std::string gpu = "gfx90a:sramecc+:xnack-";
  for (const char* target : {"gfx90a", "gfx90a:xnack-", "gfx90a:xnack-:sramecc+"}) {
    CHECK(score(target, gpu) > 0);
  }
  for (const char* target : {"gfx908", "gfx90", "gfx90a:xnack+", "gfx90a:sramecc-:xnack-", ""}) {
    CHECK(score(target, gpu) == 0);
  }
  CHECK(score("gfx1100:xnack-", "gfx1100") == 0);
}

TEST_CASE("generic code runs on its own family alone") {
  const std::vector<std::pair<std::string, std::vector<std::string>>> families = {
      {"gfx9-generic", {"gfx900", "gfx906", "gfx90c"}}, {"gfx9-4-generic", {"gfx942", "gfx950"}},
      {"gfx10-1-generic", {"gfx1010", "gfx1013"}},      {"gfx10-3-generic", {"gfx1030", "gfx1036"}},
      {"gfx11-generic", {"gfx1100", "gfx1151"}},        {"gfx12-generic", {"gfx1200", "gfx1201"}},
      {"gfx12-5-generic", {"gfx1250", "gfx1251"}},      {"none", {"gfx908", "gfx90a", "gfx940"}},
  };
  for (const auto& [family, members] : families) {
    for (const std::string& gpu : members) {
      for (const auto& [target, unused] : families) {
        CAPTURE(gpu, target);
        CHECK((score(target, gpu) > 0) == (target == family && family != "none"));
      }
    }
  }
}

TEST_CASE("the closest match wins") {
  const std::string gpu = "gfx942:sramecc+:xnack-";
  CHECK(score("gfx942:xnack-", gpu) > score("gfx942", gpu));
  CHECK(score("gfx942", gpu) > score("gfx9-4-generic:sramecc+:xnack-", gpu));
}

TEST_CASE("the stub cache grows, forgets and learns again") {
  static constinit StubCache cache;
  constexpr uintptr_t kStubs = 5000;
  const auto stub = [](uintptr_t i) { return reinterpret_cast<const void*>(16 * (i + 1)); };
  const auto kernel = [](uintptr_t i) { return reinterpret_cast<const Kernel*>(64 * (i + 1)); };
  CHECK(cache.find(stub(0)) == nullptr);
  for (uintptr_t i = 0; i < kStubs; ++i) {
    cache.store(stub(i), kernel(i));
    if (i % 3 == 0) cache.store(stub(i), nullptr);
  }
  for (uintptr_t i = 0; i < kStubs; ++i) {
    REQUIRE(cache.find(stub(i)) == (i % 3 == 0 ? nullptr : kernel(i)));
  }
  cache.store(stub(3), kernel(4));
  CHECK(cache.find(stub(3)) == kernel(4));
  CHECK(cache.find(nullptr) == nullptr);
}

TEST_CASE("printf converts as C does") {
  CHECK(printed("%d %u %lld %zx %hhd %c 100%%", -1, -1, -5L, 1L << 40, 257, 'x') ==
        "-1 4294967295 -5 10000000000 1 x 100%");
  CHECK(printed("%*d|%-*.*f|%.*f", 4, 7, 6, 1, 2.25, -1, 0.5) == "   7|2.2   |0.500000");
  CHECK(printed("%.2s|%20s|%d", "longer than a word", "8 chars!", 3) ==
        "lo|            8 chars!|3");
}

TEST_CASE("printf stops at what it cannot convert, and never writes through %n") {
  CHECK(printed("a%nb%d", 0L, 2) == "ab2");
  CHECK(printed("a%d%d", 1) == "a1");
  CHECK(printed("a%*d", 1) == "a");
  CHECK(printed("a%1$s", 1) == "a");
  CHECK(printed("a%", 1) == "a");
  CHECK(printed().empty());
}

TEST_CASE("printf stops at a field that is too wide") {
  CHECK(printed("%*d", kMostPrintfFieldBytes, 1).size() == kMostPrintfFieldBytes);
  CHECK(printed("a%*d", -kMostPrintfFieldBytes - 1, 1) == "a");
  CHECK(printed("a%.99999999999f", 1.0) == "a");
  CHECK(printed("%.2147483647s", "whole") == "whole");
}

// A map of a version and one more member, in MessagePack.
std::string noteWith(const std::string& key, const std::string& value) {
  using namespace std::string_literals;
  return "\x82\xae"
         "amdhsa.version\x92\x01\x02"s +
         key + value;
}

Bytes bytesOf(const std::string& text) { return as_bytes(std::span(text)); }

const std::string kKernels =
    "\xae"
    "amdhsa.kernels";

TEST_CASE("the notes of several linked objects are merged") {
  const std::string first = noteWith(kKernels, "\x91\x81\xa5.name\xa3one");
  const std::string second = noteWith(kKernels, "\x91\x81\xa5.name\xa3two");
  const MetadataIndex metadata(std::array{bytesOf(first), bytesOf(second)});
  CHECK(metadata.kernels.size() == 2);
  CHECK_FALSE(metadata.describeKernel("three"));
  const std::optional<MessagePackMap> two = metadata.describeKernel("two");
  CHECK((two && two->text(".name") == "two"));
}

template <class... Fields>
std::string packed(Fields... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

TEST_CASE("a bundle that claims to be huge is refused for that") {
  constexpr uint64_t kHuge = uint64_t{1} << 60;
  const std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
  const std::string id = "hipv4-amdgcn-amd-amdhsa--gfx90a";
  const std::string compressed = "CCOB" + packed(uint16_t{3}, uint16_t{1}, uint64_t{40});
  const std::pair<std::string, std::string> claims[] = {
      {bundle + packed(kHuge), "more than 1,024 entries"},
      {bundle + packed(1L, 0L, 0L, kHuge), "too long a name"},
      {bundle + packed(1L, 0L, kHuge, id.size()) + id, "limit of 16 GiB"},
      {compressed + packed(kMostImageBytes + 1, 0L, 0L), "limit of 16 GiB"},
      {compressed + packed(kMostImageBytes, 0L, 0L), "compressed offload bundle is damaged"},
  };
  for (const auto& [image, cause] : claims) {
    CHECK_THROWS_WITH(unpack(unsizedBytes(image.data()), device::Isa::parse(id)),
                      Catch::Matchers::ContainsSubstring(cause));
  }
}

TEST_CASE("a hand-written note may have numbers as keys, and no target") {
  const std::string note = noteWith(
      "\xa6"
      "custom",
      "\x81\x03\xcd\x01\x20");
  CHECK_FALSE(MetadataIndex(std::array{bytesOf(note)}).isaName);
}

TEST_CASE("malformed notes are refused") {
  for (const std::string& note : {
           noteWith("\x80", "\x01"),  // a map as a key
           noteWith(kKernels, "\x01"),
           noteWith(kKernels, std::string(100'000, '\x91') + '\x01'),
           noteWith(kKernels, "\x91\xd4\x01\x01"),  // an extension type
           noteWith(kKernels, "\xdd\xff\xff\xff\xff"),
           std::string("\x80"),
       }) {
    CHECK_THROWS_AS(MetadataIndex(std::array{bytesOf(note), bytesOf(note)}), Error);
  }
}

device::Isa isaOf(const std::string& target) {
  return device::Isa::parse("amdgcn-amd-amdhsa--" + target);
}

TEST_CASE("archives are searched for the closest target first") {
  CHECK(targetsFor(isaOf("gfx942:sramecc+:xnack-")) ==
        std::vector<std::string>{"gfx942:sramecc+:xnack-", "gfx942:sramecc+", "gfx942:xnack-",
                                 "gfx942", "gfx9-4-generic:sramecc+:xnack-",
                                 "gfx9-4-generic:sramecc+", "gfx9-4-generic:xnack-",
                                 "gfx9-4-generic"});
}

TEST_CASE("a refusal says what the code is for") {
  const std::pair<std::string, std::string> causes[] = {
      {"hipv4-amdgcn-amd-amdhsa--gfx900", "is for gfx900, but the GPU is gfx90a"},
      {"hip-spirv64-amd-amdhsa--amdgcnspirv", "SPIR-V"}};
  for (const auto& [id, cause] : causes) {
    const std::string bundle = "__CLANG_OFFLOAD_BUNDLE__" + packed(1L, 0L, 0L, id.size()) + id;
    CHECK_THROWS_WITH(unpack(bytesOf(bundle), isaOf("gfx90a")),
                      Catch::Matchers::ContainsSubstring(cause));
  }
}

TEST_CASE("a kpack archive gives its entries, and one that is cut short is refused") {
  for (const bool compresses : {false, true}) {
    const std::string file = test::kpack::archiveOf(
        {{"a#0", {{"gfx900", "first"}, {"gfx90a", "second"}}}, {"a#1", {{"gfx900", "third"}}}},
        compresses);
    const KpackArchive archive(bytesOf(file));
    const std::optional<OwnedBytes> second = archive.extract("a#0", "gfx90a");
    CHECK((second && textOf(second->bytes()) == "second"));
    CHECK_FALSE(archive.extract("a#1", "gfx90a"));
    CHECK_FALSE(archive.extract("a#2", "gfx900"));
    for (size_t size = 0; size < file.size(); ++size) {
      CHECK_THROWS_AS(KpackArchive(bytesOf(file).first(size)), Error);
    }
  }
}

TEST_CASE("a GPU that is newer than the compiler gets its family's generic kernels") {
  EmbeddedCode withoutSources = embedded::blitKernels();
  withoutSources.sources = withoutSources.sources.first(1);
  const std::vector<std::byte> code = withoutSources.codeObjectFor("gfx115f");
  CHECK(textOf(code).find("gfx11-generic") != std::string_view::npos);
}

TEST_CASE("comgr compiles the kernels for a GPU that the bundle lacks") {
  const std::string emptyBundle = "__CLANG_OFFLOAD_BUNDLE__" + packed(0L);
  const EmbeddedCode embedded = {bytesOf(emptyBundle), embedded::blitKernels().sources};
  CHECK_THROWS_WITH(embedded.codeObjectFor("gfx9900"),
                    Catch::Matchers::ContainsSubstring("built without kernels for gfx9900"));

  hipDeviceProp_t gpu{};
  hipModule_t module = nullptr;
  hipFunction_t fill = nullptr;
  unsigned* word = nullptr;
  REQUIRE(hipGetDeviceProperties(&gpu, 0) == hipSuccess);
  REQUIRE(hipModuleLoadData(&module, embedded.codeObjectFor(gpu.gcnArchName).data()) == hipSuccess);
  REQUIRE(hipModuleGetFunction(&fill, module, "hipshotFill") == hipSuccess);
  REQUIRE(hipHostMalloc(&word, sizeof *word) == hipSuccess);
  work::blit::FillArguments values = {
      {sizeof *word, 1, 1, {1, 1, 1}, 1, 1}, {reinterpret_cast<uint64_t>(word)}, 0x1234'5678};
  void* arguments[] = {&values};
  CHECK(hipModuleLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) ==
        hipSuccess);
  CHECK(hipModuleUnload(module) == hipSuccess);
  CHECK(*word == 0x1234'5678);
  CHECK(hipHostFree(word) == hipSuccess);
}

}  // namespace
}  // namespace hipshot::code
