// Starting other programs: in this process's place, or as a child with a time limit. No child
// outlives this process.

#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace hipshot::tools {

using Seconds = std::chrono::duration<double>;

inline uint64_t nanosecondsIn(double seconds) { return static_cast<uint64_t>(seconds * 1e9); }

// Variables to set on top of this process's environment.
using Environment = std::map<std::string, std::string>;

inline constexpr unsigned kMaxChildren = 256;

// Follows a child's output as it comes, and may have the child stopped.
class Watcher {
 public:
  virtual ~Watcher() = default;

  // Programs hold their output back unless it goes to a terminal, so it then gets one.
  virtual bool needsPromptOutput() const = 0;
  // `stream` is STDOUT_FILENO or STDERR_FILENO.
  virtual void hear(int stream, std::string_view bytes) = 0;
  // It is asked ten times a second at least. At a yes the child's group gets SIGTERM, and ten
  // seconds to end.
  virtual bool hasSeenEnough() const = 0;
};

struct Command {
  std::vector<std::string> arguments;  // the first is looked up in PATH unless it has a slash
  Environment environment;
  std::filesystem::path folder;  // empty: the current one
  Seconds timeLimit{60};
  bool keepErrors = true;            // standard error joins the output; otherwise it is dropped
  size_t maxOutputBytes = 1 << 20;   // beyond this, the middle of the output is left out
  std::filesystem::path outputFile;  // if given, it takes standard output, and is not kept
  Watcher* watcher = nullptr;        // if given, it takes standard output instead, and hears errors
};

class CannotRun : public std::system_error {
 public:
  CannotRun(int error, const std::string& program)
      : std::system_error(error, std::generic_category(), "cannot run '" + program + "'") {}
};

struct Completion {
  enum class Kind { Exited, Signalled, TimedOut, Stopped /* for its watcher */ };

  Kind kind = Kind::Exited;
  int code = 0;  // the exit status or the signal
  Seconds elapsed{};
  std::string output;

  bool succeeded() const { return kind == Kind::Exited && code == 0; }
  int statusForShell() const { return kind == Kind::Signalled ? 128 + code : code; }
  std::string describe() const;  // such as "exit status 3"
};

// Runs the command in a process group of its own, with no input. The whole group is killed when the
// child ends, when its time is up and when this process is interrupted. Up to kMaxChildren threads
// may call at once. Throws CannotRun if the program cannot be started.
Completion runChild(const Command& command);

// Something to do once: after the delay, or when the program has ended if that comes first. Signals
// wait until it is done. It must not throw.
struct Errand {
  std::function<void()> run = [] {};
  std::optional<Seconds> delay;
};

// Runs the program with this process's input and output. A signal that would end this process goes
// to the program instead. No other thread may be running. Throws CannotRun.
Completion runInForeground(const std::vector<std::string>& arguments,
                           const Environment& environment, const Errand& errand = {});

// Becomes the program, or throws CannotRun.
[[noreturn]] void replaceProcess(const std::vector<std::string>& arguments,
                                 const Environment& environment);

// The entries of a list in the environment, without empty ones.
std::vector<std::string> entriesOf(const char* variable, std::string_view separators);

// The folder that holds this process's executable.
std::filesystem::path executableFolder();

}  // namespace hipshot::tools
