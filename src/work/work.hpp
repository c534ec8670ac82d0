#pragma once

#include "base/ref.hpp"
#include "work/operation.hpp"

namespace hipshot::work {

// An operation that owns what it points to: its arguments, and references to its code, event,
// buffer or condition. It is immutable, so a graph, its clones and its execs share one, and an edit
// makes another.
class Work : public RefCounted<Work> {
 public:
  static Ref<const Work> create(const Operation& operation);
  ~Work();
  static void operator delete(void* memory);

  Route route() const { return route_; }
  const Operation& operation() const { return operation_; }

 private:
  explicit Work(const Operation& operation);
  static void* operator new(size_t size, std::span<const std::byte> payload);

  Route route_;
  Operation operation_;
};

// Whether the two would do the very same thing.
bool doTheSame(const Work& one, const Work& other);

}  // namespace hipshot::work
