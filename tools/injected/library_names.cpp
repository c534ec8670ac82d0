#include "library_names.hpp"

#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace hipshot::tools::loader {

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): so the compiler checks the format.
Path formatPath(const char* format, ...) {
  Path path;
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(path.data(), path.size(), format, arguments);
  va_end(arguments);
  return path;
}

Path executablePath() {
  Path path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path : Path{};
}

const char* fileNameOf(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

Path folderOf(const char* path) {
  const auto length = static_cast<int>(fileNameOf(path) - path);
  return length == 0 ? formatPath(".") : formatPath("%.*s", length - 1, path);
}

Path expandOrigin(const char* path, const char* file) {
  for (const char* token : {"$ORIGIN", "${ORIGIN}"}) {
    const size_t length = std::strlen(token);
    if (std::strncmp(path, token, length) == 0) {
      return formatPath("%s%s", folderOf(file).data(), path + length);
    }
  }
  return formatPath("%s", path);
}

bool hasStem(const char* name, const char* stem) {
  const size_t length = std::strlen(stem);
  return std::strncmp(name, stem, length) == 0 && (name[length] == '.' || name[length] == '-');
}

long majorOf(const char* name) {
  const char* suffix = std::strstr(name, ".so.");
  return suffix != nullptr ? std::strtol(suffix + std::strlen(".so."), nullptr, 10) : 0;
}

}  // namespace hipshot::tools::loader
