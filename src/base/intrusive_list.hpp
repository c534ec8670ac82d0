#pragma once

#include <cstddef>
#include <iterator>

namespace hipshot {

template <class T>
struct Links {
  T* next = nullptr;
  T* previous = nullptr;
};

// A doubly linked list, threaded through a member of objects that it does not own.
template <class T, Links<T> T::* kLinks>
class IntrusiveList {
 public:
  struct Iterator {
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    T& operator*() const { return *item; }
    Iterator& operator++() {
      item = (item->*kLinks).next;
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator&) const = default;

    T* item = nullptr;
  };

  Iterator begin() const { return {first_}; }
  Iterator end() const { return {}; }
  T* first() const { return first_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Null `position` means the end.
  void insert(T& item, T* position = nullptr) {
    T*& before = position != nullptr ? (position->*kLinks).previous : last_;
    item.*kLinks = {position, before};
    (before != nullptr ? (before->*kLinks).next : first_) = &item;
    before = &item;
    ++size_;
  }

  void remove(T& item) {
    const auto [next, previous] = item.*kLinks;
    (previous != nullptr ? (previous->*kLinks).next : first_) = next;
    (next != nullptr ? (next->*kLinks).previous : last_) = previous;
    --size_;
  }

 private:
  T* first_ = nullptr;
  T* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hipshot
