// What strict mode reports, and how it names the work involved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>

namespace hipshot::emulator::strict {

inline constexpr uint32_t kNoGpu = UINT32_MAX;

// One packet, one command of a copy engine, or the host.
struct Site {
  std::string describe() const;

  std::string_view name;  // a literal, or from Findings::keep
  uint32_t gpu = kNoGpu;
  uint32_t queue = 0;
  uint64_t packet = 0;  // counted from the queue's first
};

class Findings {
 public:
  // A copy of `name` that lasts, since findings also name kernels that have been unloaded.
  std::string_view keep(const std::string& name) { return *names_.insert(name).first; }

  // Prints "KIND: FIRST DETAIL". A loop repeats its faults, so while a finding is untaken, others
  // of its kind (a literal) between work of the same names are dropped.
  void report(std::string_view kind, const Site& first, std::string_view detail,
              const Site& second = {});
  bool isKnown(std::string_view kind, const Site& first, const Site& second) const {
    return known_.contains(keyOf(kind, first, second));
  }

  std::optional<std::string> take();

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  static Key keyOf(std::string_view kind, const Site& first, const Site& second) {
    return {kind, std::min(first.name, second.name), std::max(first.name, second.name)};
  }

  std::set<std::string> names_;
  std::set<Key> known_;
  std::deque<std::pair<Key, std::string>> untaken_;
};

}  // namespace hipshot::emulator::strict
