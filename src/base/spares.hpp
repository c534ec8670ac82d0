// Things that are costly to make, kept for the next use for as long as there are uses.

#pragma once

#include <algorithm>
#include <new>
#include <optional>
#include <vector>

#include "base/fast_mutex.hpp"
#include "base/poller.hpp"

namespace hipshot {

// Threading: its owner locks.
template <class T>
class Spares {
 public:
  size_t size() const { return items_.size(); }

  // The latest to be given.
  std::optional<T> take() noexcept {
    if (items_.empty()) return std::nullopt;
    std::optional<T> item = std::move(items_.back());
    items_.pop_back();
    untouched_ = std::min(untouched_, items_.size());
    return item;
  }

  void give(T item) noexcept {
    try {
      items_.push_back(std::move(item));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is destroyed instead.
    }
  }

  // Destroys those that nobody has taken since the last trim, as long as `kept` remain. Returns
  // whether no more than those remain.
  bool trim(size_t kept) noexcept {
    const size_t surplus = items_.size() - std::min(kept, items_.size());
    items_.erase(items_.begin(), items_.begin() + std::min(untouched_, surplus));
    untouched_ = items_.size();
    if (surplus != 0 && items_.size() <= kept) items_.shrink_to_fit();
    return items_.size() <= kept;
  }

 private:
  std::vector<T> items_;
  size_t untouched_ = 0;
};

// Spares that any thread may use, and that trim themselves. They must never be destroyed.
template <class T>
class SharedSpares {
 public:
  explicit SharedSpares(size_t kept) : kept_(kept) {}

  std::optional<T> take() noexcept {
    const std::scoped_lock lock(lock_);
    return spares_.take();
  }

  void give(T item) noexcept {
    const std::scoped_lock lock(lock_);
    spares_.give(std::move(item));
    if (spares_.size() > kept_ && !isTrimming_) isTrimming_ = tidyUntil([this] { return trim(); });
  }

 private:
  bool trim() noexcept {
    const std::scoped_lock lock(lock_);
    isTrimming_ = !spares_.trim(kept_);
    return !isTrimming_;
  }

  const size_t kept_;
  FastMutex lock_;
  Spares<T> spares_;
  bool isTrimming_ = false;
};

}  // namespace hipshot
