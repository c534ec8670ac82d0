#include "channel/collector.hpp"

#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/callback_threads.hpp"
#include "base/utility.hpp"
#include "device/fault.hpp"
#include "trace/file.hpp"
#include "trace/roctracer.hpp"

namespace hipshot::channel::collector {
namespace {

using Line = std::deque<std::unique_ptr<TracedWork>>;

constinit std::atomic<size_t> heldSignals = 0;
// An observer may call HIP while it is being given a record.
constinit thread_local bool isDelivering = false;

// Threading: `delivering` comes before all of the library's locks, and `lock` after a channel's.
class Collector {
 public:
  Collector() { std::atexit(collector::collect); }

  void add(const Timeline* timeline, std::unique_ptr<TracedWork> work) {
    const std::scoped_lock lock(lock_);
    if (!isWatching_) runOnCallbackThread([this] { watch(); });
    isWatching_ = true;
    const size_t signals = work->signalCount();
    const bool isExpected = timeline != nullptr && work->cause.isForFile();
    lines_[timeline].push_back(std::move(work));
    if (isExpected) trace::file::expectWork();
    heldSignals += signals;
  }

  void collect() {
    const std::scoped_lock lock(delivering_);
    for (std::unique_ptr<TracedWork>& work : takeFinished()) {
      heldSignals -= work->signalCount();
      deliver(*work);
      work.reset();
    }
  }

 private:
  // An observer can make it wait, so it has a thread of its own.
  void watch() {
    constexpr std::chrono::milliseconds kNap{20};
    for (;;) {
      std::this_thread::sleep_for(kNap);
      collector::collect();
      const std::scoped_lock lock(lock_);
      if (!lines_.empty()) continue;
      isWatching_ = false;
      return;
    }
  }

  Line takeFinished() {
    Line finished;
    const std::scoped_lock lock(lock_);
    for (auto next = lines_.begin(); next != lines_.end();) {
      Line& line = next->second;
      for (; !line.empty() && line.front()->isFinished(); line.pop_front()) {
        finished.push_back(std::move(line.front()));
      }
      next = line.empty() ? lines_.erase(next) : std::next(next);
    }
    return finished;
  }

  void deliver(const TracedWork& work) {
    activities_.clear();
    work.read(activities_);
    const trace::Cause& cause = work.cause;
    const auto [isOfGraph, graph, launch, endsLaunch] = work.membership();
    if (cause.isForFile()) {
      trace::file::write({cause.callBegin, cause.thread, graph, endsLaunch, launch}, activities_);
    }
    if (cause.isForRoctracer)
      trace::roctracer::report(cause.correlation, work.stream, activities_, isOfGraph);
  }

  std::mutex delivering_;  // guards the next
  std::vector<trace::Activity> activities_;
  FastMutex lock_;                         // guards the rest
  std::map<const Timeline*, Line> lines_;  // Null comes first.
  bool isWatching_ = false;
};

// Until then there is no collector, whose making would register it for the exit.
constinit std::atomic<bool> hasHadWork = false;

}  // namespace

bool add(const Timeline* timeline, std::unique_ptr<TracedWork> work) noexcept {
  try {
    immortal<Collector>().add(timeline, std::move(work));
    hasHadWork.store(true, std::memory_order_relaxed);
    return true;
  } catch (const std::exception&) {
    reportLoss();
    return false;
  }
}

void collect() noexcept {
  if (!hasHadWork.load(std::memory_order_relaxed) || isDelivering || device::belongsToParent()) {
    return;
  }
  isDelivering = true;
  try {
    immortal<Collector>().collect();
  } catch (const std::exception&) {
    reportLoss();
  }
  isDelivering = false;
}

// The limit on running ahead allows fewer, so the rest have finished.
bool isBehind() noexcept {
  constexpr size_t kMostSignals = 65'536;
  return heldSignals.load(std::memory_order_relaxed) > kMostSignals;
}

void reportLoss() noexcept {
  static constinit std::atomic_flag reported;
  if (!reported.test_and_set()) {
    std::fputs("hipshot: the trace lacks some work, for want of memory\n", stderr);
  }
}

}  // namespace hipshot::channel::collector
