#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "base/handle_table.hpp"
#include "base/printable.hpp"
#include "base/settings.hpp"

using namespace hipshot;

namespace {

constinit HandleTable<int, hipStream_t, HandleKind::Stream> streams;
constinit HandleTable<int, hipStream_t, HandleKind::Event> events;

}  // namespace

TEST_CASE("a handle finds its object until it is erased, and never again") {
  int first = 0;
  int later = 0;
  hipStream_t handle = streams.insert(&first);
  CHECK(streams.find(handle) == &first);
  streams.erase(handle);

  bool everRevived = false;
  for (int i = 0; i < 100'000; ++i) {
    hipStream_t successor = streams.insert(&later);
    everRevived |= streams.find(handle) != nullptr || streams.find(successor) != &later;
    if (i % 3 != 0) streams.erase(successor);
  }
  CHECK_FALSE(everRevived);
}

TEST_CASE("no other value is taken for a handle") {
  int object = 0;
  hipStream_t handle = events.insert(&object);
  CHECK(streams.find(handle) == nullptr);
  CHECK(events.find(nullptr) == nullptr);
  CHECK(events.find(reinterpret_cast<hipStream_t>(&object)) == nullptr);
  for (int bit = 0; bit < 64; ++bit) {
    const auto damaged = reinterpret_cast<uint64_t>(handle) ^ uint64_t { 1 } << bit;
    CHECK(events.find(reinterpret_cast<hipStream_t>(damaged)) == nullptr);
  }
}

TEST_CASE("a setting is read as people write it") {
  const auto read = [](const char* value) {
    setenv("HIPSHOT_TEST_SETTING", value, 1);
    return chosenSetting("HIPSHOT_TEST_SETTING", {"base", "3", "4"});
  };
  CHECK(read("4") == 2);
  CHECK(read(" BASE\r") == 0);
  CHECK(read("") == std::nullopt);
  CHECK(read("  ") == std::nullopt);
  CHECK(read("5") == std::nullopt);
}

TEST_CASE(
    "printable text keeps its letters, and loses the control characters of ASCII and Unicode") {
  CHECK(printable("é \u00b5s \u2026") == "é \u00b5s \u2026");
  CHECK(printable("a\nb\x1b[2J\x7f") == "a?b?[2J?");
  CHECK(printable("a\u009b[2J\u0085") == "a?[2J?");
}
