// The one description of work. An operation is a plain value, validated when it is made. A stream
// runs or captures it and a graph node holds it, so eager and replayed work cannot disagree.
//
// Lifetime: an operation borrows what it points to. work::Work is the owning form.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "aql/packet.hpp"
#include "base/hip.hpp"
#include "code/kernel.hpp"
#include "device/device.hpp"
#include "work/blit_arguments.hpp"

namespace hipshot::channel {
class Condition;
class Event;
}  // namespace hipshot::channel

namespace hipshot::pool {
class GraphBuffer;
}

namespace hipshot::work {

// A pointer to a counted object of a higher layer. A Work has to hold a reference to it without
// knowing its type, so the pointer brings the way to do that.
template <class T>
class Borrowed {
 public:
  Borrowed(T* object)
      : object_(object),
        count_([](T& held, bool adds) { adds ? held.retain() : held.release(); }) {}

  operator T*() const { return object_; }
  T* operator->() const { return object_; }
  bool operator==(const Borrowed& other) const { return object_ == other.object_; }

  void retain() const { count_(*object_, true); }
  void release() const { count_(*object_, false); }

 private:
  T* object_;
  void (*count_)(T&, bool adds);
};

struct Nothing {};

struct KernelLaunch {
  const code::Kernel* kernel = nullptr;
  const void* function = nullptr;  // as the program named it: a host stub or a hipFunction_t
  aql::Geometry geometry;
  uint32_t dynamicGroupBytes = 0;
  bool cooperative = false;
  std::span<const std::byte> arguments;                 // the explicit ones, packed
  const code::LaunchExtras* extras = &code::kNoExtras;  // a Work must have none
};

// How the GPU of a copy or fill stands to a piece of memory.
enum class Reach : uint8_t {
  Local,     // its own memory
  Mapped,    // host memory or a peer's, mapped for it
  Pageable,  // host memory that only the CPU can touch
  Foreign,   // another GPU's memory, which it cannot map
};

// The size of a box of memory. No part is zero.
struct Extent {
  size_t width = 1;  // bytes
  size_t height = 1;
  size_t depth = 1;

  size_t bytes() const { return width * height * depth; }
  bool operator==(const Extent&) const = default;
};

// Where a box of memory lies.
struct Region {
  std::byte* address = nullptr;  // for the CPU if pageable, else for GPUs
  size_t rowPitch = 0;
  size_t slicePitch = 0;
  Reach reach = Reach::Local;
  int8_t owner = -1;  // the GPU whose memory it is, or -1 for the host
  // A copy's source is one word that others may be writing, so it is read atomically.
  bool isPolled = false;

  // Without gaps.
  static Region packed(std::byte* address, const Extent& extent, Reach reach) {
    return {address, extent.width, extent.width * extent.height, reach};
  }

  std::byte* at(size_t x, size_t y, size_t z) const {
    return address + z * slicePitch + y * rowPitch + x;
  }
  // From its first byte to the end of its last row.
  size_t spanOf(const Extent& extent) const {
    return at(extent.width, extent.height - 1, extent.depth - 1) - address;
  }
  bool isMappedForGpu() const { return reach == Reach::Local || reach == Reach::Mapped; }
  bool operator==(const Region&) const = default;
};

struct Copy {
  device::Device* device = nullptr;  // the GPU that runs it; a stream's own, if run eagerly
  Region to;
  Region from;
  Extent extent;
  hipMemcpyKind kind = hipMemcpyDefault;  // as the program gave it

  bool operator==(const Copy&) const = default;
};

struct Fill {
  device::Device* device = nullptr;
  Region to;
  Extent extent;  // a whole number of elements wide
  uint32_t value = 0;
  uint8_t elementBytes = 1;  // 1, 2 or 4

  bool operator==(const Fill&) const = default;
};

struct HostCall {
  hipHostFn_t function = nullptr;
  void* data = nullptr;
};

struct EventRecord {
  Borrowed<channel::Event> event;
};

struct EventWait {
  Borrowed<channel::Event> event;
};

// A write of, or a wait for, one 32-bit or 64-bit word.
struct WordAccess {
  using Kind = blit::WordAccess::Kind;

  blit::WordAccess forKernel() const {
    return {reinterpret_cast<blit::Size>(word.address), value, mask, bytes, kind};
  }

  Region word;
  uint64_t value = 0;
  uint64_t mask = ~uint64_t{0};  // applied to the word before a wait compares it
  uint8_t bytes = 4;
  Kind kind = Kind::Write;
  std::byte* onCpu = nullptr;  // where the CPU has the word, if it is in host memory
};

// Done in order.
struct WordAccesses {
  device::Device* device = nullptr;
  std::span<const WordAccess> accesses;
  bool followsRelease = true;  // All earlier work is visible to the whole system first.
};

// Only graphs have these. Their exec does the bookkeeping, and the GPU nothing.
struct Allocate {
  Borrowed<pool::GraphBuffer> buffer;
};

struct Free {
  Borrowed<pool::GraphBuffer> buffer;
};

// Only graphs have this too. The bodies belong to its node.
struct Conditional {
  enum class Kind : uint8_t { If, While, Switch };

  Borrowed<channel::Condition> condition;
  Kind kind = Kind::If;
  uint32_t bodyCount = 1;

  bool operator==(const Conditional&) const = default;
};

using Operation = std::variant<Nothing, KernelLaunch, Copy, Fill, HostCall, EventRecord, EventWait,
                               WordAccesses, Allocate, Free, Conditional>;

// What it takes to carry an operation out.
struct Route {
  enum class Kind : uint8_t {
    Nothing,
    Dispatch,             // exactly one kernel, which Lowering describes
    CooperativeDispatch,  // the same on the cooperative queue, since all its grid must be resident
    EngineCopy,           // a copy engine, or such a kernel if none is to be had
    Host,                 // a thread of the library, once earlier work has finished
    EventRecord,
    EventWait,
    Branch,  // the choice of the packets that follow
  };

  Kind kind = Kind::Nothing;
  uint8_t device = 0;  // of a dispatch
  // The dispatch tells the world that earlier work has finished, so a system release comes first.
  bool followsRelease = false;

  bool dispatches() const { return kind >= Kind::Dispatch && kind <= Kind::EngineCopy; }
  bool operator==(const Route&) const = default;
};

Route routeOf(const Operation& operation);

// The CPU must be able to touch both regions at their addresses.
void copyOnCpu(const Region& to, const Region& from, const Extent& extent);

// Programs may use pageable memory again as soon as the call that copies it returns.
inline bool copiesPageable(const Operation& operation) {
  const auto* copy = std::get_if<Copy>(&operation);
  return copy != nullptr &&
         (copy->from.reach == Reach::Pageable || copy->to.reach == Reach::Pageable);
}

}  // namespace hipshot::work
