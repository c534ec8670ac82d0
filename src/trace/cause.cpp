#include "trace/cause.hpp"

#include <utility>

namespace hipshot::trace {
namespace {

constinit thread_local Cause current;

}  // namespace

CauseScope::CauseScope(const Cause& cause) noexcept : outer_(std::exchange(current, cause)) {}

CauseScope::~CauseScope() { current = outer_; }

Cause currentCause() noexcept { return current; }

}  // namespace hipshot::trace
