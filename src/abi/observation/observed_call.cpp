#include "abi/observation/observed_call.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/log.hpp"
#include "base/utility.hpp"
#include "channel/collector.hpp"
#include "channel/host_wait.hpp"
#include "trace/file.hpp"
#include "trace/names.hpp"
#include "trace/roctracer.hpp"

namespace hipshot::abi {

struct CallFacts {
  explicit CallFacts(std::string_view name)
      : number(numberOfCall(name)),
        parameters(parametersOf(number)),
        tracedName(name.starts_with("__") ? 0 : trace::nameIdOf(name)),
        isLogged(name.find("egister") == name.npos || !name.starts_with("__")) {
    const auto mentions = [name](std::string_view word) { return name.find(word) != name.npos; };
    endsWork = mentions("Synchronize") || mentions("Unregister") || mentions("DeviceReset");
  }

  hip_api_id_t number;
  std::span<const Parameter> parameters;
  trace::NameId tracedName;  // 0 for the compiler's calls, which the file leaves out
  bool isLogged;             // A large library registers its kernels in tens of thousands of calls.
  bool endsWork;             // The work is over afterwards, also if there was nothing to wait for.
};

namespace {

const CallFacts& factsOf(const EntryPoint& entry) {
  const CallFacts* known = entry.facts.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto found = std::make_unique<const CallFacts>(entry.name);
  return entry.facts.compare_exchange_strong(known, found.get()) ? *found.release() : *known;
}

pid_t cachedThreadId() {
  static constinit thread_local pid_t id = 0;
  [[maybe_unused]] static const int isWatched = pthread_atfork(nullptr, nullptr, [] { id = 0; });
  return id != 0 ? id : id = threadId();
}

}  // namespace

ObservedCall::ObservedCall(const EntryPoint& entry,
                           std::optional<std::span<const Argument>> arguments) noexcept {
  if (!isObserved() && !logs(LogLevel::Calls)) return;
  try {
    facts_ = &factsOf(entry);
    call_ = {entry.name, arguments.has_value(), arguments.value_or(std::span<const Argument>()),
             facts_->parameters};
    if (logs(LogLevel::Calls) && facts_->isLogged) logBeginning(call_);
  } catch (const std::exception&) {
    return;
  }
  trace::Cause cause;
  if (isObservedBy(Observer::Roctracer)) enterRoctracer(cause);
  if (isObservedBy(Observer::TraceFile) && facts_->tracedName != 0) {
    cause.thread = cachedThreadId();
    const uint64_t now = trace::now();
    cause.callBegin = trace::file::covers(now) ? now : 0;
  }
  observations_ = channel::hostObservations.load(std::memory_order_relaxed);
  scope_.emplace(cause);
}

void ObservedCall::enterRoctracer(trace::Cause& cause) {
  // A tracer asks for names from within its own callbacks, by calls that have no number.
  if (facts_->number != HIP_API_ID_NONE) {
    RoctracerData& data = roctracer_.emplace(RoctracerData{});
    if (!trace::roctracer::offerCall(facts_->number, &data)) roctracer_.reset();
  }
  cause.isForRoctracer = trace::roctracer::wantsWork();
  if (!roctracer_) return;
  cause.correlation = roctracer_->call.correlation_id;
  if (roctracer_->enter == nullptr) return;
  for (size_t i = 0; i < std::min(call_.arguments.size(), call_.parameters.size()); ++i) {
    const Parameter& field = call_.parameters[i];
    std::memcpy(reinterpret_cast<std::byte*>(&roctracer_->call) + field.offset,
                call_.arguments[i].address,
                std::min<size_t>(field.bytes, call_.arguments[i].bytes));
  }
  roctracer_->enter(facts_->number, &*roctracer_);
}

ObservedCall::~ObservedCall() {
  if (!scope_) return;
  const trace::Cause cause = trace::currentCause();
  if (cause.isForFile()) {
    trace::file::write({cause.callBegin, trace::now(), facts_->tracedName, cause.thread, result});
  }
  // A program that has seen its work finish may read the records at once, or end without a word.
  if (facts_->endsWork ||
      observations_ != channel::hostObservations.load(std::memory_order_relaxed) ||
      channel::collector::isBehind()) {
    channel::collector::collect();
    if (isObservedBy(Observer::TraceFile)) trace::file::flush();
  }
  if (roctracer_ && roctracer_->exit != nullptr) roctracer_->exit(facts_->number, &*roctracer_);
  try {
    if (logs(LogLevel::Calls)) logResult(call_, result);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the line is lost.
  }
}

}  // namespace hipshot::abi
