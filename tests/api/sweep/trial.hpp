// One call to an entry point. The code that builds its arguments asks the trial at each place where
// there is a choice of good values, or where a bad one could go, and the plan decides.

#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>
#include <vector>

namespace sweep {

struct Plan {
  std::vector<size_t> choices;    // by place; those that are missing are zero
  std::optional<size_t> mistake;  // its position among all that the arguments offer
};

struct Mistake {
  std::string argument;
  std::string what;
  bool isAlwaysWrong;  // Otherwise some calls take it, and all that counts is that none crashes.

  std::string labelIn(const std::string& entryPoint) const {
    return entryPoint + " " + argument + ": " + what;
  }
};

class Trial {
 public:
  Trial(std::string_view entryPoint, Plan plan) : entryPoint_(entryPoint), plan_(std::move(plan)) {}
  Trial(const Trial&) = delete;
  ~Trial();

  // Whether the entry point's name contains one of the words.
  bool isAbout(std::initializer_list<std::string_view> words) const;

  size_t choose(size_t alternatives);
  template <class T>
  T oneOf(std::initializer_list<T> values) {
    return values.begin()[choose(values.size())];
  }

  // Whether to make that mistake. It is true at most once in a trial.
  bool errs(std::string_view argument, const char* what, bool isAlwaysWrong = true);

  // An array that lasts as long as the trial: `first`, and then zeros.
  template <class T>
  T* keep(const T& first) {
    constexpr size_t kElements = 512;
    T* array = static_cast<T*>(zeroed(kElements * sizeof(T)));
    *array = first;
    return array;
  }
  void* zeroed(size_t bytes);

  // They run last to first.
  void atEnd(std::function<void()> cleanup) { cleanups_.push_back(std::move(cleanup)); }

  // The trial's one object of that type, made on first use.
  template <class T>
  T shared(T (*make)(Trial&)) {
    if (!objects_.contains(typeid(T))) objects_.emplace(typeid(T), make(*this));
    return std::any_cast<T>(objects_.at(typeid(T)));
  }

  // What the arguments have offered so far.
  const std::vector<size_t>& alternatives() const { return alternatives_; }
  const std::vector<Mistake>& mistakes() const { return mistakes_; }

 private:
  std::string_view entryPoint_;
  Plan plan_;
  std::vector<size_t> alternatives_;
  std::vector<Mistake> mistakes_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> storage_;
  std::vector<std::function<void()>> cleanups_;
  std::map<std::type_index, std::any> objects_;
};

}  // namespace sweep
