#include "strict/findings.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace hipshot::emulator::strict {

std::string Site::describe() const {
  if (gpu == kNoGpu) return std::string(name);
  return fmt::format("{} [GPU {} queue {} packet {}]", name, gpu, queue, packet);
}

void Findings::report(std::string_view kind, const Site& first, std::string_view detail,
                      const Site& second) {
  const Key key = keyOf(kind, first, second);
  if (!known_.insert(key).second) return;
  untaken_.emplace_back(key, fmt::format("{}: {} {}", kind, first.describe(), detail));
  fprintf(stderr, "hipshot-emulator: %s\n", untaken_.back().second.c_str());
}

std::optional<std::string> Findings::take() {
  if (untaken_.empty()) return std::nullopt;
  auto [key, text] = std::move(untaken_.front());
  untaken_.pop_front();
  known_.erase(key);
  return text;
}

}  // namespace hipshot::emulator::strict
