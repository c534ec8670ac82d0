#include "script.hpp"

#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "perftests/hip_handles.hpp"

namespace hipshot::differential {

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
  // Threads meet only where a step must wait: a lock of our own around every step would order them,
  // and hide the library's races from the thread sanitizer.
  constexpr uint32_t kGaveUp = UINT32_MAX;
  std::array<std::atomic<uint32_t>, kMaxThreads> finished{};
  std::array<std::optional<std::string>, kMaxThreads> failures;

  const auto mayStart = [&](const Step& step) {
    for (size_t other = 0; other < kMaxThreads; ++other) {
      if (step.after[other] == 0) continue;
      uint32_t seen = 0;
      while ((seen = finished[other]) < step.after[other]) finished[other].wait(seen);
      if (seen == kGaveUp) return false;
    }
    return true;
  };
  const auto runThread = [&](size_t thread) {
    for (size_t index = 0; index < steps_.size() && finished[thread] != kGaveUp; ++index) {
      const Step& step = steps_[index];
      if (step.thread != thread) continue;
      uint32_t position = kGaveUp;
      try {
        if (mayStart(step)) {
          HIP_CALL(hipSetDevice, step.gpu);
          step.run();
          position = index + 1;
        }
      } catch (const std::exception& error) {
        failures[thread] = fmt::format("step {} ({}): {}", index, step.text, error.what());
      }
      finished[thread] = position;
      finished[thread].notify_all();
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
