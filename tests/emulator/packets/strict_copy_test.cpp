// Strict mode's checks of the copy engines, with work that breaks one rule and work that keeps it.

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "strict_rig.hpp"

namespace rig {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::Matches;

class Copies : public Strict {
 public:
  using Signals = std::vector<hsa_signal_t>;

  // Each moves one word between `vram` and `words`, after those signals.
  void download(const Signals& after, hsa_signal_t done) {
    REQUIRE_HSA(hsa_amd_memory_async_copy(words, cpu(), vram, gpu(), 4, after.size(),
                                          after.empty() ? nullptr : after.data(), done));
  }
  void upload(const Signals& after, hsa_signal_t done) {
    REQUIRE_HSA(hsa_amd_memory_async_copy(vram, gpu(), words, cpu(), 4, after.size(),
                                          after.empty() ? nullptr : after.data(), done));
  }

  // Opens the gate once the emulator has seen all the work, so that the host orders none of it.
  std::string findingsAfter(const Signals& ends) {
    letEmulatorLook();
    hsa_signal_store_screlease(gate, 0);
    for (const hsa_signal_t end : ends) REQUIRE(completes(end));
    return takeFindings();
  }

  uint32_t* vram = allocate<uint32_t>(gpu(), 2);
  const hsa_signal_t gate = signal();
  const hsa_signal_t computed = signal();
  const hsa_signal_t copied = signal();
};

TEST_CASE_METHOD(Copies, "the copy engine needs system fences on both sides", "[strict]") {
  const auto scope = GENERATE(kAgent, kSystem);
  const Packet writer = fenced(kernel("store", vram, 7), kAgent, scope).signalling(computed);
  std::string expected;
  first.submit(waitFor(gate));
  SECTION("it reads what a kernel wrote") {
    first.submit(writer);
    download({computed}, copied);
    expected = "stale read: the copy engine .* which store .* no release at system scope.*";
  }
  SECTION("it overwrites what a kernel wrote") {
    first.submit(writer);
    upload({computed}, copied);
    expected = "lost write: the copy engine .* which store .* no release at system scope.*";
  }
  SECTION("a kernel reads what it wrote") {
    upload({gate}, copied);
    first.submit(waitFor(copied));
    first.submit(fenced(kernel("copyWord", vram, 0), scope, kAgent).signalling(computed));
    expected = "stale read: copyWord .* which the copy engine .* no acquire at system scope.*";
  }
  CHECK_THAT(findingsAfter({computed, copied}), Matches(scope == kSystem ? "" : expected));
}

TEST_CASE_METHOD(Copies, "a copy follows only the signals that it waits for", "[strict]") {
  const hsa_signal_t unrelated = signal();
  first.submit(waitFor(gate));
  first.submit(fenced(kernel("store", vram, 7), kAgent, kSystem).signalling(computed));
  download({unrelated}, copied);
  second.submit(waitFor(gate));
  second.submit(kBarrier.signalling(unrelated));
  const std::string findings = findingsAfter({computed, copied});
  CHECK_THAT(findings, Matches("race: .*the copy engine.*") && ContainsSubstring("store"));
}

TEST_CASE_METHOD(Copies, "a kernel follows a copy only through its signal", "[strict]") {
  const bool waits = GENERATE(false, true);
  upload({gate}, copied);
  first.submit(waitFor(waits ? copied : gate));
  first.submit(fenced(kernel("copyWord", vram, 0), kSystem, kAgent).signalling(computed));
  CHECK_THAT(findingsAfter({computed, copied}), Matches(waits ? "" : "race: .*the copy engine.*"));
}

TEST_CASE_METHOD(Copies, "copies in two directions need a signal between them", "[strict]") {
  const bool waits = GENERATE(false, true);
  const hsa_signal_t copiedBack = signal();
  upload({gate}, copied);
  download({waits ? copied : gate}, copiedBack);
  CHECK_THAT(findingsAfter({copied, copiedBack}),
             Matches(waits ? "" : "race: the copy engine .* which the copy engine .*"));
}

TEST_CASE_METHOD(Copies, "a copy's signal must be armed", "[strict]") {
  upload({}, signal(0));
  CHECK_THAT(awaitFindings(), Matches("signal not armed: the copy engine .*"));
}

TEST_CASE_METHOD(Copies, "a signal must not be armed again before a copy passes it", "[strict]") {
  const hsa_signal_t copiedAgain = signal();
  upload({gate}, copied);
  upload({computed}, copiedAgain);
  letEmulatorLook();
  first.submit(kBarrier.signalling(computed));
  REQUIRE(completes(computed));
  hsa_signal_store_screlease(computed, 1);
  first.submit(kBarrier.signalling(computed));
  REQUIRE(completes(computed));
  CHECK_THAT(findingsAfter({copiedAgain}), Matches("signal re-armed: the copy engine .*"));
}

TEST_CASE_METHOD(Copies, "a copy that waits for one behind it is a cycle", "[strict]") {
  const hsa_signal_t copiedAgain = signal();
  upload({copiedAgain}, copied);
  upload({}, copiedAgain);
  CHECK_THAT(awaitFindings(),
             Matches("wait cycle: the copy engine .* waits for the copy engine .*"));
  hsa_signal_store_screlease(copiedAgain, 0);
  REQUIRE(eventually([&] { return hsa_signal_load_scacquire(copiedAgain) < 0; }));
  letEmulatorLook();
  takeFindings();  // Breaking the cycle has left the second copy's signal unarmed.
}

}  // namespace
}  // namespace rig
