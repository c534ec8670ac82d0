#include "repeats.hpp"

#include <algorithm>
#include <map>
#include <queue>

namespace hipshot::tools::explain {
namespace {

// Compares stretches of tokens in constant time, by a polynomial hash.
class Stretches {
 public:
  explicit Stretches(std::span<const uint64_t> tokens) {
    for (const uint64_t token : tokens) {
      hashes_.push_back((times(hashes_.back(), kBase) + token % kPrime) % kPrime);
      powers_.push_back(times(powers_.back(), kBase));
    }
  }

  bool areEqual(size_t one, size_t other, size_t length) const {
    return hashOf(one, length) == hashOf(other, length);
  }

 private:
  static constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;
  static constexpr uint64_t kBase = 0x1e37'79b9'7f4a'7c15;

  // 2^61 leaves 1.
  static uint64_t times(uint64_t one, uint64_t other) {
    const __uint128_t product = __uint128_t{one} * other;
    return (static_cast<uint64_t>(product >> 61) + (static_cast<uint64_t>(product) & kPrime)) %
           kPrime;
  }

  uint64_t hashOf(size_t first, size_t length) const {
    return (hashes_[first + length] + kPrime - times(hashes_[first], powers_[length])) % kPrime;
  }

  std::vector<uint64_t> hashes_ = {0};  // of each prefix
  std::vector<uint64_t> powers_ = {1};
};

// The greatest length up to `most` that passes, where each shorter one does. Short ones are quick.
template <class Test>
size_t longest(size_t most, Test passes) {
  size_t length = 0;
  size_t step = 1;
  for (; length + step <= most && passes(length + step); step *= 2) length += step;
  while ((step /= 2) != 0) {
    if (length + step <= most && passes(length + step)) length += step;
  }
  return length;
}

size_t savingOf(const Run& run) { return ((run.end - run.first) / run.period - 1) * run.period; }

struct SavesLess {
  bool operator()(const Run& one, const Run& other) const {
    return std::tuple(savingOf(one), other.period, other.first) <
           std::tuple(savingOf(other), one.period, one.first);
  }
};

using Runs = std::priority_queue<Run, std::vector<Run>, SavesLess>;

void shiftBack(std::vector<Part>& parts, size_t distance) {
  for (Part& part : parts) {
    part.first -= distance;
    shiftBack(part.body, distance);
  }
}

class Folder {
 public:
  Folder(std::span<const uint64_t> tokens, const Fit& fit) : stretches_(tokens), fit_(fit) {}

  std::vector<Part> fold(size_t first, size_t end) const {
    std::map<size_t, Part> repeats = chooseRepeats(first, end);
    std::vector<Part> parts;
    for (size_t at = first; at < end; at = parts.back().end()) {
      const auto repeat = repeats.find(at);
      parts.push_back(repeat != repeats.end() ? std::move(repeat->second) : Part{at});
      Part& part = parts.back();
      if (part.rounds == 1) continue;
      // The tokens of the first round may differ from those of the others.
      part.body = fold(at + part.period, at + 2 * part.period);
      shiftBack(part.body, part.period);
    }
    return parts;
  }

 private:
  // A run covers two periods, so it is found by looking at one place in each.
  Runs findRuns(size_t first, size_t end) const {
    Runs runs;
    for (size_t period = 1; 2 * period <= end - first; ++period) {
      for (size_t at = first; at + period < end; at += period) {
        const size_t ahead = longest(end - at - period, [&](size_t length) {
          return stretches_.areEqual(at, at + period, length);
        });
        const size_t behind = longest(at - first, [&](size_t length) {
          return stretches_.areEqual(at - length, at + period - length, length);
        });
        if (behind + ahead >= period) runs.push({at - behind, at + period + ahead, period});
        at += ahead / period * period;
      }
    }
    return runs;
  }

  // By their first elements. A run that overlaps a chosen repeat tries again with what is left of
  // it.
  std::map<size_t, Part> chooseRepeats(size_t first, size_t end) const {
    std::map<size_t, Part> repeats;
    for (Runs runs = findRuns(first, end); !runs.empty();) {
      const Run run = runs.top();
      runs.pop();
      const auto later = repeats.lower_bound(run.end);
      const Part* earlier = later != repeats.begin() ? &std::prev(later)->second : nullptr;
      if (earlier != nullptr && earlier->end() > run.first) {
        for (const Run& rest : {Run{run.first, earlier->first, run.period},
                                Run{earlier->end(), run.end, run.period}}) {
          if (rest.first + 2 * rest.period <= rest.end) runs.push(rest);
        }
        continue;
      }
      const Run room = {earlier != nullptr ? earlier->end() : first,
                        later != repeats.end() ? later->first : end};
      const Part repeat =
          fit_ ? fit_(run, room) : Part{run.first, run.period, (run.end - run.first) / run.period};
      repeats.emplace(repeat.first, repeat);
    }
    return repeats;
  }

  Stretches stretches_;
  const Fit& fit_;
};

}  // namespace

std::vector<Part> foldRepeats(std::span<const uint64_t> tokens, const Fit& fit) {
  return Folder(tokens, fit).fold(0, tokens.size());
}

}  // namespace hipshot::tools::explain
