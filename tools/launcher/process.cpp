#include "process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <future>
#include <mutex>
#include <utility>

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

// The two ends of a pipe or a terminal. Neither is passed on by exec.
struct Pipe {
  Pipe() = default;
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    closeEnd(reading);
    closeEnd(writing);
  }

  static void closeEnd(int& end) {
    if (end >= 0) close(std::exchange(end, -1));
  }

  void open() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    }
    reading = ends[0];
    writing = ends[1];
  }

  // The terminal is nobody's controlling one, and passes bytes on as they are.
  void openAsTerminal() {
    constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    std::array<char, 64> name{};
    termios modes{};
    reading = posix_openpt(kFlags);
    if (reading >= 0 && unlockpt(reading) == 0 &&
        ptsname_r(reading, name.data(), name.size()) == 0) {
      writing = ::open(name.data(), kFlags);
    }
    if (writing < 0 || tcgetattr(writing, &modes) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a terminal");
    }
    cfmakeraw(&modes);
    tcsetattr(writing, TCSANOW, &modes);
  }

  int reading = -1;
  int writing = -1;
};

// `prepare` runs in the child, so it must be safe after a fork; it returns false and sets errno if
// it fails. posix_spawn would refuse a script without "#!", and cannot end the child with us.
template <class Prepare>
pid_t spawn(const std::vector<std::string>& arguments, const Environment& environment,
            Prepare prepare) {
  const std::vector<std::string> entries = wholeEnvironment(environment);
  const std::vector<char*> argumentPointers = pointersTo(arguments);
  const std::vector<char*> entryPointers = pointersTo(entries);
  const sighandler_t onChildSignal = takeOverChildSignal();
  Pipe failure;
  failure.open();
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
    std::ignore = write(failure.writing, &error, sizeof error);
    _exit(kCannotExecute);
  }
  Pipe::closeEnd(failure.writing);
  if (child > 0 && read(failure.reading, &error, sizeof error) == 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  throw CannotRun(error, arguments.front());
}

bool openAs(int descriptor, const char* path, int flags) {
  return dup2(open(path, flags | O_CLOEXEC), descriptor) >= 0;
}

// What a child writes to this process.
struct Pipes {
  Pipe kept;
  Pipe watched;  // standard output, if there is a watcher
};

// Runs in the child.
bool detach(const Command& command, const Pipes& pipes) {
  const int output = command.watcher != nullptr ? pipes.watched.writing : pipes.kept.writing;
  return setpgid(0, 0) == 0 &&
         (command.watcher != nullptr || command.outputFile.empty()
              ? dup2(output, STDOUT_FILENO) >= 0
              : openAs(STDOUT_FILENO, command.outputFile.c_str(), O_WRONLY | O_APPEND)) &&
         (command.keepErrors ? dup2(pipes.kept.writing, STDERR_FILENO) >= 0
                             : openAs(STDERR_FILENO, "/dev/null", O_WRONLY)) &&
         openAs(STDIN_FILENO, "/dev/null", O_RDONLY) &&
         (command.folder.empty() || chdir(command.folder.c_str()) == 0);
}

// Returns true once the child has ended, or false at the deadline. The `signals`, SIGCHLD among
// them, are blocked.
bool passSignalsOn(pid_t child, const sigset_t& signals,
                   Clock::time_point deadline = Clock::time_point::max()) {
  for (siginfo_t info{}; Clock::now() < deadline;) {
    const auto [seconds, nanoseconds] =
        std::lldiv(std::chrono::nanoseconds(deadline - Clock::now()).count(), 1'000'000'000);
    const timespec limit = {seconds, nanoseconds};
    const int signal = sigtimedwait(&signals, &info, &limit);
    if (signal == SIGCHLD) {
      info = {};
      if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0)
        return true;
    } else if (signal > 0) {
      // The terminal's keys signal the whole foreground group, so the child has those already.
      const bool isTyped = info.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
      const bool isOwn =
          signal == SIGPIPE && info.si_pid == getpid();  // from a write of the errand's
      if (!isTyped && !isOwn) kill(child, signal);
    }
  }
  return false;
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

// A running child and its process group. The child stays a zombie for as long as this lives, so
// that its number cannot be reused before the last kill.
class Group {
 public:
  explicit Group(pid_t leader) : leader_(leader) {
    replaceLiveGroup(0, leader);
    ended_ = std::async(std::launch::async, [this] {
      siginfo_t info{};
      waitid(P_PID, leader_, &info, WEXITED | WNOWAIT);
      // A server under a shell may still have its summary to print.
      if (!isStopping_) kill(-leader_, SIGKILL);
    });
  }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  ~Group() {
    kill(leader_, SIGKILL);  // It may have left its group.
    kill(-leader_, SIGKILL);
    ended_.wait();
    replaceLiveGroup(leader_, 0);
  }

  bool endsWithin(Clock::duration time) const {
    return ended_.wait_for(time) == std::future_status::ready;
  }
  bool isStopping() const { return isStopping_; }
  void stop() {
    isStopping_ = true;
    kill(-leader_, SIGTERM);
  }

 private:
  pid_t leader_;
  std::atomic<bool> isStopping_ = false;
  std::future<void> ended_;
};

// Reads until the child has ended and its pipes have closed, or its time is up. A process that left
// the group can hold a pipe open, so silence after the child has ended counts as closing.
Completion follow(const Command& command, pid_t child, const Pipes& pipes,
                  Clock::time_point start) {
  constexpr std::chrono::milliseconds kSlice(100);
  constexpr std::chrono::seconds kTimeToStop(10);
  auto deadline = start + std::chrono::duration_cast<Clock::duration>(command.timeLimit);
  Group group(child);
  BoundedText text(command.maxOutputBytes);
  std::array<char, 65536> buffer{};
  std::array<pollfd, 2> ends = {{{pipes.kept.reading, POLLIN}, {pipes.watched.reading, POLLIN}}};
  auto& [kept, watched] = ends;
  while (Clock::now() < deadline) {
    const bool hadEnded = group.endsWithin({});
    if (command.watcher && !hadEnded && !group.isStopping() && command.watcher->hasSeenEnough()) {
      group.stop();
      deadline = Clock::now() + kTimeToStop;
    }
    if (kept.fd < 0 && watched.fd < 0) {
      if (group.endsWithin(kSlice)) break;
      continue;
    }
    if (poll(ends.data(), ends.size(), kSlice.count()) <= 0) {
      if (hadEnded && !group.isStopping()) break;
      continue;
    }
    for (pollfd& end : ends) {
      if (end.revents == 0) continue;
      const ssize_t count = read(end.fd, buffer.data(), buffer.size());
      if (count <= 0) end.fd = -1;
      const std::string_view bytes(buffer.data(), std::max<ssize_t>(count, 0));
      if (&end == &kept) text.append(bytes);
      if (command.watcher)
        command.watcher->hear(&end == &kept ? STDERR_FILENO : STDOUT_FILENO, bytes);
    }
  }
  using enum Completion::Kind;
  return {.kind = group.isStopping() ? Stopped : (group.endsWithin({}) ? Exited : TimedOut),
          .output = text.take()};
}

// It leaves the kind of an end that this process has brought about.
void reap(pid_t child, Clock::time_point start, Completion& completion) {
  int status = 0;
  if (waitpid(child, &status, 0) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot wait for a child process");
  }
  completion.elapsed = Clock::now() - start;
  if (completion.kind != Completion::Kind::Exited) return;
  if (WIFSIGNALED(status)) completion.kind = Completion::Kind::Signalled;
  completion.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

std::string Completion::describe() const {
  if (kind == Kind::Exited) return fmt::format("exit status {}", code);
  if (kind == Kind::Signalled) return fmt::format("signal {} ({})", code, strsignal(code));
  if (kind == Kind::Stopped) return "no end until it was stopped";
  return fmt::format("no end after {:.1f} s", elapsed.count());
}

Completion runChild(const Command& command) {
  static std::once_flag once;
  std::call_once(once, catchInterrupts);

  Pipes pipes;
  pipes.kept.open();
  if (command.watcher != nullptr) {
    command.watcher->needsPromptOutput() ? pipes.watched.openAsTerminal() : pipes.watched.open();
  }
  const Clock::time_point start = Clock::now();
  const pid_t child =
      spawn(command.arguments, command.environment, [&] { return detach(command, pipes); });
  Pipe::closeEnd(pipes.kept.writing);
  Pipe::closeEnd(pipes.watched.writing);
  Completion completion = follow(command, child, pipes, start);
  reap(child, start, completion);
  return completion;
}

Completion runInForeground(const std::vector<std::string>& arguments,
                           const Environment& environment, const Errand& errand) {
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
  const bool hasEnded =
      passSignalsOn(child, signals,
                    errand.delay ? start + std::chrono::ceil<Clock::duration>(*errand.delay)
                                 : Clock::time_point::max());
  errand.run();
  if (!hasEnded) passSignalsOn(child, signals);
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
