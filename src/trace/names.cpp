#include "trace/names.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "base/utility.hpp"

namespace hipshot::trace {
namespace {

struct Names {
  std::mutex mutex;
  std::deque<std::string> texts = {""};  // by number; they never move
  std::unordered_map<std::string_view, NameId> numbers = {{"", 0}};
};

}  // namespace

NameId nameIdOf(std::string_view text) {
  auto& names = immortal<Names>();
  const std::scoped_lock lock(names.mutex);
  if (const auto known = names.numbers.find(text); known != names.numbers.end()) {
    return known->second;
  }
  const auto number = static_cast<NameId>(names.texts.size());
  names.numbers.emplace(names.texts.emplace_back(text), number);
  return number;
}

const std::string& textOf(NameId name) {
  auto& names = immortal<Names>();
  const std::scoped_lock lock(names.mutex);
  return names.texts[name];
}

}  // namespace hipshot::trace
