#include "strict/signals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace hipshot::emulator::strict {

void Signals::add(User& user) {
  for (unsigned index = 0; index < user.condition.count; ++index) {
    auto& waiters = states_[user.condition.signals[index]].waiters;
    user.asWaiter[index] = waiters.insert(waiters.end(), &user);
  }
  if (user.completion == 0) return;
  auto& producers = states_[user.completion].producers;
  user.asProducer = producers.insert(producers.end(), &user);
}

void Signals::remove(const User& user) {
  for (unsigned index = 0; index < user.condition.count; ++index) {
    states_[user.condition.signals[index]].waiters.erase(user.asWaiter[index]);
    forgetIfUnused(user.condition.signals[index]);
  }
  if (user.completion == 0) return;
  states_[user.completion].producers.erase(user.asProducer);
  forgetIfUnused(user.completion);
}

void Signals::forgetIfUnused(uint64_t handle) {
  const State& state = states_[handle];
  if (state.waiters.empty() && state.producers.empty()) states_.erase(handle);
}

// A kernel may arm a signal for a packet that is already behind it in the ring.
bool Signals::isWrittenByKernel(const State& state) const {
  return accesses_.isWrittenByGpu(const_cast<const int64_t*>(state.word));
}

void Signals::look(uint64_t handle, const volatile int64_t& word, int64_t value) {
  State& state = states_[handle];
  state.word = &word;
  const std::optional<int64_t> before = std::exchange(state.value, value);
  if (!before || *before == value) return;
  state.knowledge.join(*ordering_.host());
  const auto missed = std::ranges::find_if(state.waiters, [&](const User* waiter) {
    return waiter->condition.accepts(*before) && !waiter->condition.accepts(value);
  });
  if (missed == state.waiters.end() || isWrittenByKernel(state)) return;
  const Site next = state.producers.empty() ? Site{} : state.producers.front()->site;
  findings_.report("signal re-armed", (*missed)->site,
                   fmt::format("has yet to see signal {:#x} at {}, and it is already {}{}", handle,
                               *before, value, next.name.empty() ? "" : ", for " + next.describe()),
                   next);
}

void Signals::pass(const User& waiter, unsigned strand) {
  Knowledge& knowledge = ordering_.knowledgeOf(strand);
  for (const uint64_t handle : waiter.condition.handles()) {
    const State& state = states_[handle];
    if (!waiter.condition.accepts(state.value.value_or(0))) continue;
    knowledge.join(state.knowledge);
    // Kernels can change a value and change it back between two looks.
    if (isWrittenByKernel(state)) knowledge.join(*ordering_.host());
  }
}

void Signals::complete(const User& producer, unsigned strand) {
  State& state = states_[producer.completion];
  const int64_t before = state.value.value_or(0);
  if (before == 0) {
    findings_.report(
        "signal not armed", producer.site,
        fmt::format("completes signal {:#x}, which is 0 already", producer.completion));
  }
  state.value = static_cast<int64_t>(static_cast<uint64_t>(before) - 1);
  if (!state.waiters.empty()) state.knowledge.join(ordering_.knowledgeOf(strand));
  ordering_.tellHost(strand);
}

void Signals::setBlocked(uint32_t queueId, const User* waiter) {
  if (waiter != nullptr) {
    blocked_[queueId] = waiter;
  } else {
    blocked_.erase(queueId);
  }
}

// A signal that its published producers cannot satisfy is left to the host, or to later packets.
const Signals::User* Signals::heldProducer(const User& waiter, const Blocked& stuck) const {
  const auto isHeld = [&](const User* producer) { return stuck.contains(producer->queueId); };
  const User* held = nullptr;
  for (const uint64_t handle : waiter.condition.handles()) {
    const State& state = states_.at(handle);
    const auto all = std::ssize(state.producers);
    const auto free = all - std::ranges::count_if(state.producers, isHeld);
    bool needsHeld = false;
    for (int64_t completions = 0; completions <= all; ++completions) {
      if (!waiter.condition.accepts(state.value.value_or(0) - completions)) continue;
      needsHeld = completions > free;
      break;
    }
    if (needsHeld) {
      held = *std::ranges::find_if(state.producers, isHeld);
    } else if (waiter.condition.rule == Condition::Rule::AnyZero) {
      return nullptr;
    }
  }
  return held;
}

bool Signals::checkForCycle(uint32_t queueId, Patience& patience) {
  if (!patience.isSpent()) return false;
  patience.renew();
  const std::optional<std::string> cycle = describeCycle(queueId);
  if (cycle) findings_.report("wait cycle", blocked_.at(queueId)->site, *cycle);
  return cycle.has_value();
}

std::optional<std::string> Signals::describeCycle(uint32_t queueId) const {
  Blocked stuck = blocked_;
  for (size_t before = 0; before != stuck.size();) {
    before = stuck.size();
    for (auto entry = stuck.begin(); entry != stuck.end();) {
      entry = heldProducer(*entry->second, stuck) ? std::next(entry) : stuck.erase(entry);
    }
  }
  if (!stuck.contains(queueId)) return std::nullopt;

  std::string text;
  for (std::set<uint32_t> visited; visited.insert(queueId).second;) {
    const User& producer = *heldProducer(*stuck[queueId], stuck);
    queueId = producer.queueId;
    text += fmt::format("{}waits for {}, which is behind {}", text.empty() ? "" : ", which ",
                        producer.site.describe(), stuck[queueId]->site.describe());
  }
  return text;
}

}  // namespace hipshot::emulator::strict
