#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <string>

namespace test {

// What the process writes to `file` during `action`, which must not throw.
inline std::string outputOf(FILE* file, const std::function<void()>& action) {
  std::fflush(file);
  const int original = dup(fileno(file));
  const int copy = memfd_create("output", 0);
  dup2(copy, fileno(file));
  action();
  std::fflush(file);
  dup2(original, fileno(file));
  std::string text(lseek(copy, 0, SEEK_END), '\0');
  text.resize(pread(copy, text.data(), text.size(), 0));
  close(copy);
  close(original);
  return text;
}

}  // namespace test
