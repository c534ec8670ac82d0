#include "work/work.hpp"

#include <algorithm>
#include <cstring>

#include "base/utility.hpp"

namespace hipshot::work {
namespace {

// The bytes that an operation borrows. They follow the Work in its allocation.
std::span<const std::byte> payloadOf(const Operation& operation) {
  if (const auto* launch = std::get_if<KernelLaunch>(&operation)) return launch->arguments;
  if (const auto* words = std::get_if<WordAccesses>(&operation)) return as_bytes(words->accesses);
  return {};
}

// Calls `use` on the counted object, if any, that an operation refers to.
template <class Use>
void withReferent(const Operation& operation, Use use) {
  std::visit(Overloaded{
                 [&](const KernelLaunch& launch) { use(*launch.kernel); },
                 [&](const EventRecord& record) { use(record.event); },
                 [&](const EventWait& wait) { use(wait.event); },
                 [&](const Allocate& allocate) { use(allocate.buffer); },
                 [&](const Free& free) { use(free.buffer); },
                 [&](const Conditional& conditional) { use(conditional.condition); },
                 [](const auto&) {},
             },
             operation);
}

}  // namespace

void* Work::operator new(size_t size, std::span<const std::byte> payload) {
  auto* memory = static_cast<std::byte*>(::operator new(size + payload.size()));
  std::ranges::copy(payload, memory + size);
  return memory;
}

void Work::operator delete(void* memory) { ::operator delete(memory); }

Ref<const Work> Work::create(const Operation& operation) {
  return Ref<const Work>::adopt(new (payloadOf(operation)) Work(operation));
}

Work::Work(const Operation& operation) : route_(routeOf(operation)), operation_(operation) {
  const void* payload = this + 1;
  if (auto* launch = std::get_if<KernelLaunch>(&operation_)) {
    launch->arguments = {static_cast<const std::byte*>(payload), launch->arguments.size()};
  } else if (auto* words = std::get_if<WordAccesses>(&operation_)) {
    words->accesses = {static_cast<const WordAccess*>(payload), words->accesses.size()};
  }
  withReferent(operation_, [](const auto& referent) { referent.retain(); });
}

// NOLINTNEXTLINE(bugprone-exception-escape): the variant always holds a value.
Work::~Work() {
  withReferent(operation_, [](const auto& referent) { referent.release(); });
}

bool doTheSame(const Work& one, const Work& other) {
  if (&one == &other) return true;
  // Only these are costly to replace, so the rest need no comparing.
  return std::visit(
      Overloaded{
          [](const KernelLaunch& a, const KernelLaunch& b) {
            return a.kernel == b.kernel && a.geometry == b.geometry &&
                   a.dynamicGroupBytes == b.dynamicGroupBytes && a.cooperative == b.cooperative &&
                   a.arguments.size() == b.arguments.size() &&
                   std::memcmp(a.arguments.data(), b.arguments.data(), a.arguments.size()) == 0;
          },
          [](const Copy& a, const Copy& b) { return a == b; },
          [](const Fill& a, const Fill& b) { return a == b; },
          [](const Conditional& a, const Conditional& b) { return a == b; },
          [](const auto&, const auto&) { return false; },
      },
      one.operation(), other.operation());
}

}  // namespace hipshot::work
