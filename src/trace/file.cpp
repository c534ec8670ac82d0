#include "trace/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <vector>

#include "base/fast_mutex.hpp"
#include "base/poller.hpp"
#include "base/rank.hpp"
#include "base/utility.hpp"
#include "device/device.hpp"
#include "trace/names.hpp"

namespace hipshot::trace::file {
namespace {

struct Request {
  Request() {
    const char* text = secure_getenv(kRequestVariable);
    if (text == nullptr) return;
    std::istringstream words(text);
    uint64_t until = 0;
    if (std::getline(words >> begin >> until >> std::ws, folder, '\0')) end = until;
  }

  uint64_t begin = 0;
  std::atomic<uint64_t> end = 0;
  std::string folder;
};

// It has no lock, since a channel's is held when it rises.
constinit std::atomic<uint64_t> unfinishedWork = 0;

class Writer {
 public:
  template <class Record, class Item = char>
  void append(const Record& record, std::span<const Item> items = {}) {
    if (descriptor_ < 0) open();
    const RecordHeader header = {Record::kType, static_cast<uint32_t>(items.size())};
    appendBytes(&header, sizeof header);
    appendBytes(&record, sizeof record);
    appendBytes(items.data(), items.size_bytes());
  }

  // It must come before the first record that has the name.
  void introduce(NameId name) {
    if (name < isIntroduced_.size() && isIntroduced_[name]) return;
    isIntroduced_.resize(std::max<size_t>(isIntroduced_.size(), name + 1));
    isIntroduced_[name] = true;
    append(NameRecord{name}, std::span(textOf(name)));
  }

  void flush() {
    if (buffer_.empty()) return;
    append(PauseRecord{unfinishedWork.load(std::memory_order_relaxed)});
    writeBuffer();
  }

  FastMutex lock;
  bool hasFailed = false;
  bool isFlushPlanned = false;
  GraphId lastGraph = 0;

 private:
  static constexpr size_t kBufferBytes = size_t{64} * 1024;

  // A process keeps its number across an exec, so the name needs more than that.
  void open() {
    std::string path = fmt::format("{}/{}-XXXXXX", immortal<Request>().folder, getpid());
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
    const std::string_view program = program_invocation_short_name;
    append(ProcessRecord{getpid(), rankOfThisProcess().value_or(-1)}, std::span(program));
  }

  void writeBuffer() {
    for (size_t written = 0; written < buffer_.size();) {
      const ssize_t count = ::write(descriptor_, &buffer_[written], buffer_.size() - written);
      if (count < 0) throw std::system_error(errno, std::generic_category());
      written += count;
    }
    buffer_.clear();
  }

  void appendBytes(const void* bytes, size_t count) {
    if (buffer_.size() >= kBufferBytes) writeBuffer();
    buffer_.insert(buffer_.end(), static_cast<const char*>(bytes),
                   static_cast<const char*>(bytes) + count);
  }

  int descriptor_ = -1;
  std::vector<char> buffer_;
  std::vector<bool> isIntroduced_;  // by name
};

// A forked child starts a file of its own, and leaves what is buffered to its parent.
Writer& writer() {
  static Writer* ofProcess = [] {
    pthread_atfork(nullptr, nullptr, [] {
      ofProcess = new Writer;
      unfinishedWork = 0;
    });
    std::atexit(flush);
    return new Writer;
  }();
  return *ofProcess;
}

template <class Action>
void withWriter(Action action) noexcept {
  try {
    Writer& file = writer();
    const std::scoped_lock lock(file.lock);
    if (file.hasFailed) return;
    file.hasFailed = true;
    action(file);
    file.hasFailed = false;
  } catch (const std::exception& error) {
    // Once the window has closed, the command takes the folder away.
    auto& request = immortal<Request>();
    if (now() >= request.end.exchange(0)) return;
    std::fprintf(stderr, "hipshot: the trace of process %d ends here: %s\n", getpid(),
                 error.what());
  }
}

// Until the GPUs have started, the program may fork a child that uses them. That child could not
// use a thread that had been started here.
void planFlush(Writer& file) {
  if (file.isFlushPlanned) return;
  file.isFlushPlanned = device::haveStarted() && tidyUntil([] {
                          withWriter([](Writer& planned) {
                            planned.isFlushPlanned = false;
                            planned.flush();
                          });
                          return true;
                        });
  if (!file.isFlushPlanned) file.flush();
}

}  // namespace

bool isRequested() noexcept { return secure_getenv(kRequestVariable) != nullptr; }

bool covers(uint64_t time) noexcept {
  const auto& request = immortal<Request>();
  return time >= request.begin && time < request.end.load(std::memory_order_relaxed);
}

void write(const CallRecord& call) noexcept {
  withWriter([&](Writer& file) {
    file.introduce(call.function);
    file.append(call);
    planFlush(file);
  });
}

void expectWork() noexcept { unfinishedWork.fetch_add(1, std::memory_order_relaxed); }

void write(const WorkRecord& work, std::span<const Activity> activities) noexcept {
  withWriter([&](Writer& file) {
    if (work.endsLaunch || work.graph == 0) unfinishedWork.fetch_sub(1, std::memory_order_relaxed);
    for (const Activity& activity : activities) file.introduce(activity.kernel);
    file.append(work, activities);
    planFlush(file);
  });
}

GraphId beginGraph(uint32_t vertexCount, std::span<const Edge> edges) noexcept {
  GraphId graph = 0;
  withWriter([&](Writer& file) {
    graph = ++file.lastGraph;
    file.append(GraphRecord{graph, vertexCount}, edges);
  });
  return graph;
}

void endGraph(GraphId graph) noexcept {
  withWriter([&](Writer& file) { file.append(GraphEndRecord{graph}); });
}

void flush() noexcept {
  withWriter([](Writer& file) { file.flush(); });
}

}  // namespace hipshot::trace::file
