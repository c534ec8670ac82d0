// Follows the signals that published packets refer to: what their completions tell a waiter, what
// else changes them, and whether the waits can ever end.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "machine/condition.hpp"
#include "strict/accesses.hpp"
#include "strict/ordering.hpp"
#include "strict/patience.hpp"

namespace hipshot::emulator::strict {

// A signal is forgotten with the last packet that refers to it. Whatever it could tell a later one,
// the host has been told too, and that packet starts from the host's knowledge.
class Signals {
 public:
  // One packet's part in this, from its publication to its completion. It must not move meanwhile.
  struct User {
    Site site;
    uint32_t queueId = 0;
    Condition condition{};
    uint64_t completion = 0;

    // Its places in the lists of its signals.
    std::array<std::list<const User*>::iterator, 5> asWaiter{};
    std::list<const User*>::iterator asProducer{};
  };

  Signals(Ordering& ordering, Accesses& accesses, Findings& findings)
      : ordering_(ordering), accesses_(accesses), findings_(findings) {}

  // Each of its signals must just have been looked at.
  void add(User& user);
  void remove(const User& user);

  // Notes a signal's value, which is at `word`. Any change that no packet made is the host's or a
  // kernel's.
  void look(uint64_t handle, const volatile int64_t& word, int64_t value);
  // The waiter, on that strand, goes ahead with the values last looked at.
  void pass(const User& waiter, unsigned strand);
  // The producer, on that strand, has taken one off the value last looked at.
  void complete(const User& producer, unsigned strand);

  // Says what a queue that has nothing running waits for; null if it is not waiting.
  void setBlocked(uint32_t queueId, const User* waiter);
  // For a blocked queue. Once its patience is spent, reports whether it can only go on after queues
  // that can only go on after it.
  bool checkForCycle(uint32_t queueId, Patience& patience);

 private:
  struct State {
    std::optional<int64_t> value;
    const volatile int64_t* word = nullptr;
    Knowledge knowledge;
    std::list<const User*> waiters;
    std::list<const User*> producers;
  };

  using Blocked = std::map<uint32_t, const User*>;

  // Who waits for whom, if the queue is held by a cycle.
  std::optional<std::string> describeCycle(uint32_t queueId) const;
  bool isWrittenByKernel(const State& state) const;
  void forgetIfUnused(uint64_t handle);
  // A packet behind one of those queues without which the waiter cannot go on, or null.
  const User* heldProducer(const User& waiter, const Blocked& stuck) const;

  Ordering& ordering_;
  Accesses& accesses_;
  Findings& findings_;
  std::unordered_map<uint64_t, State> states_;  // by handle
  Blocked blocked_;
};

}  // namespace hipshot::emulator::strict
