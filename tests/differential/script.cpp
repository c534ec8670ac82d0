#include "script.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "perftests/hip_handles.hpp"

namespace hipshot::differential {
namespace {

// How far one thread has come. The thread sanitizer sees a mutex, where it would not see atomics in
// a program built without it. One lock for all threads would hide the library's races from it.
class Progress {
 public:
  static constexpr uint32_t kGaveUp = UINT32_MAX;

  void reach(uint32_t position) {
    const std::scoped_lock lock(mutex_);
    position_ = position;
    moved_.notify_all();
  }

  // False if the thread gave up.
  bool await(uint32_t position) {
    std::unique_lock lock(mutex_);
    moved_.wait(lock, [&] { return position_ >= position; });
    return position_ != kGaveUp;
  }

 private:
  std::mutex mutex_;
  std::condition_variable moved_;
  uint32_t position_ = 0;
};

}  // namespace

void Script::add(size_t thread, int gpu, Objects objects, std::string text,
                 std::function<void()> run) {
  Positions after{};
  for (size_t object = 0; object < objects.size(); ++object) {
    if (!objects[object]) continue;
    for (size_t other = 0; other < kMaxThreads; ++other) {
      after[other] = std::max(after[other], lastUses_[object][other]);
    }
    lastUses_[object][thread] = steps_.size() + 1;
  }
  steps_.push_back({thread, gpu, after, std::move(text), std::move(run)});
  threadCount_ = std::max(threadCount_, thread + 1);
}

std::optional<std::string> Script::run() const {
  std::array<Progress, kMaxThreads> progress;
  std::array<std::optional<std::string>, kMaxThreads> failures;

  const auto runThread = [&](size_t thread) {
    Positions awaited{};
    for (size_t index = 0; index < steps_.size(); ++index) {
      const Step& step = steps_[index];
      if (step.thread != thread) continue;
      for (size_t other = 0; other < kMaxThreads; ++other) {
        if (step.after[other] <= awaited[other]) continue;
        awaited[other] = step.after[other];
        if (!progress[other].await(awaited[other]))
          return progress[thread].reach(Progress::kGaveUp);
      }
      try {
        HIP_CALL(hipSetDevice, step.gpu);
        step.run();
      } catch (const std::exception& error) {
        failures[thread] = fmt::format("step {} ({}): {}", index, step.text, error.what());
        return progress[thread].reach(Progress::kGaveUp);
      }
      progress[thread].reach(index + 1);
    }
  };

  {
    std::vector<std::jthread> others;
    for (size_t thread = 1; thread < threadCount_; ++thread) others.emplace_back(runThread, thread);
    runThread(0);
  }
  for (const auto& failure : failures) {
    if (failure) return failure;
  }
  return std::nullopt;
}

std::string Script::listing() const {
  std::string lines;
  for (size_t index = 0; const Step& step : steps_) {
    lines += fmt::format("{:4} thread {}: {}\n", index++, step.thread, step.text);
  }
  return lines;
}

}  // namespace hipshot::differential
