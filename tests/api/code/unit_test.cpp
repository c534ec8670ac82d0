// Target matching, the stub cache and printf's formats.

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <vector>

#include "code/device_printf.hpp"
#include "code/stub_cache.hpp"
#include "code/target.hpp"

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
      {"gfx9-generic", {"gfx900", "gfx906", "gfx90c"}},
      {"gfx9-4-generic", {"gfx942", "gfx950"}},
      {"gfx10-1-generic", {"gfx1010", "gfx1013"}},
      {"gfx10-3-generic", {"gfx1030", "gfx1036"}},
      {"gfx11-generic", {"gfx1100", "gfx1151"}},
      {"gfx12-generic", {"gfx1200", "gfx1201"}},
      {"none", {"gfx908", "gfx90a", "gfx940", "gfx1250"}},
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

}  // namespace
}  // namespace hipshot::code
