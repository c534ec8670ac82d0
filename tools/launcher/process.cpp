#include "process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <future>
#include <mutex>

namespace hipshot::tools {
namespace {

using Clock = std::chrono::steady_clock;

// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> pointersTo(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> wholeEnvironment(const Environment& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : changes) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

// A terminal signals only its foreground group, so the children's groups are ours to end.
std::array<std::atomic<pid_t>, kMaxChildren> liveGroups;

void killGroupsAndDie(int signal) {
  for (const std::atomic<pid_t>& group : liveGroups) {
    if (const pid_t leader = group.load()) kill(-leader, SIGKILL);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void replaceLiveGroup(pid_t from, pid_t to) {
  for (std::atomic<pid_t>& group : liveGroups) {
    if (pid_t expected = from; group.compare_exchange_strong(expected, to)) return;
  }
}

void catchInterrupts() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM}) {
    if (std::signal(signal, killGroupsAndDie) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

// Returns an errno value.
int spawn(const Command& command, int output, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (command.outputFile.empty()) {
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, command.outputFile.c_str(),
                                     O_WRONLY | O_APPEND, 0);
  }
  if (command.keepErrors) {
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // glibc 2.28 has no spawn action that changes the folder.
  std::vector<std::string> words = command.arguments;
  if (!command.folder.empty()) words.insert(words.begin(), {"env", "-C", command.folder});
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  const std::vector<std::string> environment = wholeEnvironment(command.environment);
  const int error = posix_spawnp(&child, words.front().c_str(), &actions, &attributes,
                                 pointersTo(words).data(), pointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// Keeps the start and the end of a stream, in bounded memory.
class BoundedText {
 public:
  explicit BoundedText(size_t limit) : half_(limit / 2) {}

  void append(std::string_view more) {
    text_ += more;
    if (text_.size() > 4 * half_) dropMiddle();
  }

  std::string take() {
    if (text_.size() > 2 * half_) dropMiddle();
    if (dropped_ > 0) text_.insert(half_, fmt::format("\n[{} bytes left out]\n", dropped_));
    return std::move(text_);
  }

 private:
  void dropMiddle() {
    const size_t excess = text_.size() - 2 * half_;
    text_.erase(half_, excess);
    dropped_ += excess;
  }

  size_t half_;
  size_t dropped_ = 0;
  std::string text_;
};

// Reads until the pipe closes or the deadline passes. A process that left the group can hold the
// pipe open, so silence after the child has ended counts as closing.
std::string drain(int pipe, size_t limit, Clock::time_point deadline,
                  const std::future<void>& ended) {
  constexpr int kSliceMilliseconds = 100;
  BoundedText text(limit);
  std::array<char, 65536> buffer{};
  while (Clock::now() < deadline) {
    const bool hadEnded = ended.wait_for(Seconds::zero()) == std::future_status::ready;
    pollfd readable{.fd = pipe, .events = POLLIN};
    if (poll(&readable, 1, kSliceMilliseconds) > 0) {
      const ssize_t count = read(pipe, buffer.data(), buffer.size());
      if (count <= 0) break;
      text.append({buffer.data(), static_cast<size_t>(count)});
    } else if (hadEnded) {
      break;
    }
  }
  return text.take();
}

void reap(pid_t child, Clock::time_point start, Completion& completion) {
  int status = 0;
  if (waitpid(child, &status, 0) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot wait for a child process");
  }
  completion.elapsed = Clock::now() - start;
  completion.kind = WIFSIGNALED(status) ? Completion::Kind::Signalled : Completion::Kind::Exited;
  completion.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

std::string Completion::describe() const {
  if (kind == Kind::Exited) return fmt::format("exit status {}", code);
  if (kind == Kind::Signalled) return fmt::format("signal {} ({})", code, strsignal(code));
  return fmt::format("no end after {:.1f} s", elapsed.count());
}

Completion runChild(const Command& command) {
  static std::once_flag once;
  std::call_once(once, catchInterrupts);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  const Clock::time_point start = Clock::now();
  const auto deadline = start + std::chrono::duration_cast<Clock::duration>(command.timeLimit);
  pid_t child = 0;
  const int error = spawn(command, ends[1], child);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    throw CannotRun(error, command.arguments.front());
  }
  replaceLiveGroup(0, child);

  // The child stays a zombie until the last kill, so that its number cannot be reused before then.
  const std::future<void> ended = std::async(std::launch::async, [child] {
    siginfo_t info{};
    waitid(P_PID, child, &info, WEXITED | WNOWAIT);
    kill(-child, SIGKILL);
  });
  Completion completion{.output = drain(ends[0], command.maxOutputBytes, deadline, ended)};
  const bool timedOut = ended.wait_until(deadline) == std::future_status::timeout;
  if (timedOut) kill(child, SIGKILL);
  ended.wait();
  close(ends[0]);
  replaceLiveGroup(child, 0);
  reap(child, start, completion);
  if (timedOut) completion.kind = Completion::Kind::TimedOut;
  return completion;
}

Completion runInForeground(const std::vector<std::string>& arguments,
                           const Environment& environment) {
  // Unlike an ignored signal, a handled one is back to its default in the child.
  const auto before = std::signal(SIGINT, [](int /*signal*/) {});
  const Clock::time_point start = Clock::now();
  const std::vector<std::string> entries = wholeEnvironment(environment);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments.front().c_str(), nullptr, nullptr,
                                 pointersTo(arguments).data(), pointersTo(entries).data());
  if (error != 0) throw CannotRun(error, arguments.front());
  Completion completion;
  reap(child, start, completion);
  std::signal(SIGINT, before);
  return completion;
}

void replaceProcess(const std::vector<std::string>& arguments, const Environment& environment) {
  const std::vector<std::string> entries = wholeEnvironment(environment);
  execvpe(arguments.front().c_str(), pointersTo(arguments).data(), pointersTo(entries).data());
  throw CannotRun(errno, arguments.front());
}

std::filesystem::path executableFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace hipshot::tools
