#include "trial.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace sweep {

Trial::~Trial() {
  for (const auto& cleanup : cleanups_ | std::views::reverse) cleanup();
}

bool Trial::isAbout(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [this](std::string_view word) {
    return entryPoint_.find(word) != std::string_view::npos;
  });
}

size_t Trial::choose(size_t alternatives) {
  const size_t place = alternatives_.size();
  alternatives_.push_back(alternatives);
  return place < plan_.choices.size() ? plan_.choices[place] % alternatives : 0;
}

bool Trial::errs(std::string_view argument, const char* what, bool isAlwaysWrong) {
  mistakes_.push_back({std::string(argument), what, isAlwaysWrong});
  return plan_.mistake == mistakes_.size() - 1;
}

void* Trial::zeroed(size_t bytes) {
  return storage_.emplace_back(std::calloc(1, bytes), std::free).get();
}

}  // namespace sweep
