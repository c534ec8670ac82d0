#include "process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <future>
#include <mutex>

#include "exit_status.hpp"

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

// What people, terminals and job schedulers send to end a program or to warn it.
constexpr std::array kEndingSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                                       SIGPIPE, SIGALRM, SIGTERM, SIGXCPU};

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
  for (const int signal : kEndingSignals) {
    if (std::signal(signal, killGroupsAndDie) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

// While SIGCHLD is ignored, the kernel drops a child's exit status. So this process stops ignoring
// it, and returns what it was started with, which the user's program should still inherit.
sighandler_t takeOverChildSignal() {
  static const sighandler_t inherited = std::signal(SIGCHLD, SIG_DFL);
  return inherited;
}

std::array<int, 2> makePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  return ends;
}

// `prepare` runs in the child, so it must be safe after a fork; it returns false and sets errno if
// it fails. posix_spawn would refuse a script without "#!", and cannot end the child with us.
template <class Prepare>
pid_t spawn(const std::vector<std::string>& arguments, const Environment& environment,
            Prepare prepare) {
  const std::vector<std::string> entries = wholeEnvironment(environment);
  const std::vector<char*> argumentPointers = pointersTo(arguments);
  const std::vector<char*> entryPointers = pointersTo(entries);
  const sighandler_t onChildSignal = takeOverChildSignal();
  const auto [failures, failure] = makePipe();
  const pid_t parent = getpid();
  const pid_t child = fork();
  int error = errno;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, onChildSignal);
    if (getppid() == parent && prepare()) {
      execvpe(argumentPointers.front(), argumentPointers.data(), entryPointers.data());
    }
    error = errno;
    std::ignore = write(failure, &error, sizeof error);
    _exit(kCannotExecute);
  }
  close(failure);
  const bool hasStarted = child > 0 && read(failures, &error, sizeof error) == 0;
  close(failures);
  if (hasStarted) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  throw CannotRun(error, arguments.front());
}

bool openAs(int descriptor, const char* path, int flags) {
  return dup2(open(path, flags | O_CLOEXEC), descriptor) >= 0;
}

// Runs in the child. `output` is the pipe to this process.
bool detach(const Command& command, int output) {
  return setpgid(0, 0) == 0 &&
         (command.outputFile.empty()
              ? dup2(output, STDOUT_FILENO) >= 0
              : openAs(STDOUT_FILENO, command.outputFile.c_str(), O_WRONLY | O_APPEND)) &&
         (command.keepErrors ? dup2(output, STDERR_FILENO) >= 0
                             : openAs(STDERR_FILENO, "/dev/null", O_WRONLY)) &&
         openAs(STDIN_FILENO, "/dev/null", O_RDONLY) &&
         (command.folder.empty() || chdir(command.folder.c_str()) == 0);
}

// Returns once the child has ended. The `signals`, SIGCHLD among them, are blocked.
void passSignalsOn(pid_t child, const sigset_t& signals) {
  for (siginfo_t info{};;) {
    const int signal = sigwaitinfo(&signals, &info);
    if (signal == SIGCHLD) {
      info = {};
      if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0) return;
    } else if (signal > 0) {
      // The terminal's keys signal the whole foreground group, so the child has those already.
      const bool isTyped = info.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
      if (!isTyped) kill(child, signal);
    }
  }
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

  const std::array ends = makePipe();
  const Clock::time_point start = Clock::now();
  const auto deadline = start + std::chrono::duration_cast<Clock::duration>(command.timeLimit);
  pid_t child = 0;
  try {
    child = spawn(command.arguments, command.environment, [&] { return detach(command, ends[1]); });
  } catch (...) {
    for (const int end : ends) close(end);
    throw;
  }
  close(ends[1]);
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
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int signal : kEndingSignals) sigaddset(&signals, signal);
  struct Block {
    sigset_t before;
    bool lift() const { return sigprocmask(SIG_SETMASK, &before, nullptr) == 0; }
    ~Block() { lift(); }
  } block{};
  sigprocmask(SIG_BLOCK, &signals, &block.before);

  const Clock::time_point start = Clock::now();
  const pid_t child = spawn(arguments, environment, [&] { return block.lift(); });
  passSignalsOn(child, signals);
  Completion completion;
  reap(child, start, completion);
  // One that came together with the child's end has done its work.
  for (const timespec now{}; sigtimedwait(&signals, nullptr, &now) > 0;) {
  }
  return completion;
}

void replaceProcess(const std::vector<std::string>& arguments, const Environment& environment) {
  const std::vector<std::string> entries = wholeEnvironment(environment);
  std::signal(SIGCHLD, takeOverChildSignal());
  execvpe(arguments.front().c_str(), pointersTo(arguments).data(), pointersTo(entries).data());
  throw CannotRun(errno, arguments.front());
}

std::vector<std::string> entriesOf(const char* variable, std::string_view separators) {
  std::vector<std::string> entries;
  const char* list = std::getenv(variable);
  for (std::string_view rest = list ? list : ""; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(separators));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    if (!entry.empty()) entries.emplace_back(entry);
  }
  return entries;
}

std::filesystem::path executableFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace hipshot::tools
