// Intrusive reference counting: one pointer per reference and one allocation per object.

#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace hipshot {

// Base of a counted type T, which is deleted as a T with its last reference.
template <class T>
class RefCounted {
 public:
  RefCounted(const RefCounted&) = delete;  // NOLINT(bugprone-crtp-constructor-accessibility)
  RefCounted& operator=(const RefCounted&) = delete;

  void retain() const { references_.fetch_add(1, std::memory_order_relaxed); }

  void release() const {
    // A sole owner needs no atomic update: nobody else can take a reference.
    if (!isShared() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete static_cast<const T*>(this);
    }
  }

  bool isShared() const { return references_.load(std::memory_order_acquire) > 1; }

 private:
  friend T;
  RefCounted() = default;
  ~RefCounted() = default;

  mutable std::atomic<uint32_t> references_ = 1;
};

// An owning pointer to anything with retain() and release().
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <class U>
    requires std::convertible_to<U*, T*>
  Ref(Ref<U> other) : object_(other.leak()) {}
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  // Takes over a reference that the caller holds, such as the one that an object is born with.
  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  // Hands the reference to the caller.
  [[nodiscard]] T* leak() { return std::exchange(object_, nullptr); }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  T* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> makeRef(Arguments&&... arguments) {
  return Ref<T>::adopt(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace hipshot
