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

namespace hipshot::channel {
class Condition;
}

namespace hipshot::channel {
class Event;
}

namespace hipshot::pool {
class GraphBuffer;
}

namespace hipshot::work {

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
  channel::Event* event = nullptr;
};

struct EventWait {
  channel::Event* event = nullptr;
};

// A write of, or a wait for, one 32-bit or 64-bit word.
struct WordAccess {
  enum class Kind : uint8_t { Write, WaitGte, WaitEq, WaitAnd, WaitNor };

  Region word;
  uint64_t value = 0;
  uint64_t mask = ~uint64_t{0};  // applied to the word before a wait compares it
  uint8_t bytes = 4;
  Kind kind = Kind::Write;
};

// Done in order.
struct WordAccesses {
  device::Device* device = nullptr;
  std::span<const WordAccess> accesses;
  bool followsRelease = true;  // All earlier work is visible to the whole system first.
};

// Only graphs have these. Their exec does the bookkeeping, and the GPU nothing.
struct Allocate {
  pool::GraphBuffer* buffer = nullptr;
};

struct Free {
  pool::GraphBuffer* buffer = nullptr;
};

// Only graphs have this too. The bodies belong to its node.
struct Conditional {
  enum class Kind : uint8_t { If, While, Switch };

  channel::Condition* condition = nullptr;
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
    Dispatch,             // exactly one kernel, which work::Lowering describes
    CooperativeDispatch,  // the same, and its whole grid must be resident at once
    Host,                 // runOnHost(), once earlier work has finished
    EventRecord,
    EventWait,
    Branch,  // the choice of the packets that follow
  };

  Kind kind = Kind::Nothing;
  uint8_t device = 0;  // of a dispatch
  // The dispatch tells the world that earlier work has finished, so a system release comes first.
  bool followsRelease = false;

  bool dispatches() const { return kind == Kind::Dispatch || kind == Kind::CooperativeDispatch; }
  bool operator==(const Route&) const = default;
};

Route routeOf(const Operation& operation);

// Programs may use pageable memory again as soon as the call that copies it returns.
inline bool copiesPageable(const Operation& operation) {
  const auto* copy = std::get_if<Copy>(&operation);
  return copy != nullptr &&
         (copy->from.reach == Reach::Pageable || copy->to.reach == Reach::Pageable);
}

}  // namespace hipshot::work
