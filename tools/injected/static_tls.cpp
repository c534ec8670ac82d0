#include "static_tls.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "auditor.hpp"
#include "library_names.hpp"

namespace hipshot::tools::loader {
namespace {

constexpr const char* kTunablesVariable = "GLIBC_TUNABLES";

// What glibc keeps free by default, for the libraries that are opened later.
constexpr size_t kDefaultRoom = 512;

size_t roomIn(const char* tunables) {
  size_t room = kDefaultRoom;
  while ((tunables = std::strstr(tunables, kThreadLocalRoomTunable)) != nullptr) {
    tunables += std::strlen(kThreadLocalRoomTunable);
    room = std::strtoul(tunables, nullptr, 0);
  }
  return room;
}

// The arguments are the kernel's, since the loader drops its own when it is run as a program.
// Returns only if it fails.
// NOLINTBEGIN(clang-analyzer-unix.Malloc,bugprone-suspicious-realloc-usage): exec frees it all.
void startAnew() {
  std::FILE* commandLine = std::fopen("/proc/self/cmdline", "re");
  if (commandLine == nullptr) return;
  char** arguments = nullptr;
  for (size_t count = 0;; ++count) {
    arguments =
        static_cast<char**>(reallocarray(static_cast<void*>(arguments), count + 1, sizeof(char*)));
    if (arguments == nullptr) break;
    arguments[count] = nullptr;
    if (size_t capacity = 0; getdelim(&arguments[count], &capacity, '\0', commandLine) < 0) {
      arguments[count] = nullptr;
      execv(executablePath().data(), arguments);
      break;
    }
  }
  std::fclose(commandLine);
}
// NOLINTEND(clang-analyzer-unix.Malloc,bugprone-suspicious-realloc-usage)

}  // namespace

void reserveStaticTls(size_t bytes) {
  static constinit size_t reserved = 0;
  if (bytes == 0) return;
  reserved += bytes;
  const char* set = std::getenv(kTunablesVariable);
  const char* tunables = set != nullptr ? set : "";
  const size_t room = roomIn(tunables);
  if (reserved + kDefaultRoom <= room) return;

  const Path raised = formatPath("%s%s%s%zu", tunables, *tunables != '\0' ? ":" : "",
                                 kThreadLocalRoomTunable, room + reserved);
  // Each start must have more room than the last, or there would be no end of them.
  if (roomIn(raised.data()) > room && setenv(kTunablesVariable, raised.data(), 1) == 0) startAnew();
}

}  // namespace hipshot::tools::loader
