// The rig for tests of strict mode.
#pragma once

#include <initializer_list>

#include "emulator/findings.h"
#include "rig.hpp"

namespace rig {

inline constexpr auto kNone = HSA_FENCE_SCOPE_NONE;
inline constexpr auto kAgent = HSA_FENCE_SCOPE_AGENT;
inline constexpr auto kSystem = HSA_FENCE_SCOPE_SYSTEM;

inline const Packet kBarrier = Packet{}.with(0, 0x0103);

inline Packet waitFor(hsa_signal_t signal) { return kBarrier.with(8, signal); }

inline Packet fenced(const Packet& packet, hsa_fence_scope_t acquire, hsa_fence_scope_t release) {
  return packet.with<uint8_t>(1, (packet.bytes[1] & 1) | acquire << 1 | release << 3);
}

inline Packet unordered(const Packet& packet) {
  return packet.with<uint8_t>(1, packet.bytes[1] & ~1);
}

// One a line.
inline std::string takeFindings() {
  const auto take = reinterpret_cast<decltype(&hipshotEmulatorTakeFinding)>(
      dlsym(RTLD_DEFAULT, "hipshotEmulatorTakeFinding"));
  std::string findings;
  for (std::array<char, 1024> text{}; take(text.data(), text.size());) {
    findings += (findings.empty() ? "" : "\n") + std::string(text.data());
  }
  return findings;
}

inline std::string awaitFindings() {
  std::string findings;
  eventually([&] { return !(findings += takeFindings()).empty(); });
  return findings;
}

class Strict : public Rig {
 public:
  struct Work {
    Queue& queue;
    std::vector<Packet> packets;
  };

  ~Strict() { CHECK(takeFindings().empty()); }

  Packet kernel(const std::string& name, void* pointer, uint32_t word) {
    return dispatch(Format::Base, name, pointer, word);
  }

  // Returns once the emulator has seen all that is published, by sending a packet after it.
  void letEmulatorLook() {
    const hsa_signal_t done = signal();
    for (int round = 0; round < 2; ++round) {  // the first may run in a round that began before
      hsa_signal_store_screlease(done, 1);
      spare.submit(kBarrier.signalling(done));
      REQUIRE(completes(done));
    }
  }

  // Publishes it all before any of it runs, so that the host's knowledge orders nothing.
  std::string findingsOf(std::initializer_list<Work> all) {
    const hsa_signal_t gate = signal();
    const hsa_signal_t done = signal(std::ssize(all));
    for (const Work& work : all) {
      work.queue.submit(waitFor(gate));
      for (const Packet& packet : work.packets) work.queue.submit(packet);
      work.queue.submit(kBarrier.signalling(done));
    }
    letEmulatorLook();
    hsa_signal_store_screlease(gate, 0);
    REQUIRE(completes(done));
    return takeFindings();
  }

  uint32_t* words = shared<uint32_t>(16);
  const Packet write = kernel("store", words, 7);
  const Packet read = kernel("copyWord", words, 0);
  Queue first{gpu()};
  Queue second{gpu()};
  Queue spare{gpu()};
};

}  // namespace rig
