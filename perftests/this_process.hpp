// What Linux knows of the calling process.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace hipshot::perf {

struct Thread {
  pid_t id = 0;
  bool playsGpu = false;  // the emulator's
};

inline std::vector<Thread> threadsOfProcess() {
  std::vector<Thread> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    threads.push_back({std::stoi(task.path().filename()), name.starts_with("emulated-gpu")});
  }
  return threads;
}

// Zero for a thread that has ended.
inline std::chrono::nanoseconds cpuTimeOf(pid_t thread) {
  std::int64_t nanoseconds = 0;
  std::ifstream("/proc/self/task/" + std::to_string(thread) + "/schedstat") >> nanoseconds;
  return std::chrono::nanoseconds(nanoseconds);
}

// The proportional set size without mapped files. It includes an emulated GPU's memory.
inline std::int64_t residentBytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  std::int64_t kibibytes = 0;
  for (std::string word; rollup >> word;) {
    std::int64_t part = 0;
    if ((word == "Pss_Anon:" || word == "Pss_Shmem:") && rollup >> part) kibibytes += part;
  }
  if (kibibytes == 0) throw std::runtime_error("cannot read /proc/self/smaps_rollup");
  return 1024 * kibibytes;
}

}  // namespace hipshot::perf
