#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

namespace hipshot::tools {

// An empty file for child processes to write. It has no name in any folder, so it goes with this
// object or this process, however that ends.
class ScratchFile {
 public:
  ScratchFile() : file_(std::tmpfile()) {
    if (!file_)
      throw std::system_error(errno, std::generic_category(), "cannot make a file in /tmp");
  }

  std::filesystem::path path() const {
    return fmt::format("/proc/{}/fd/{}", getpid(), fileno(file_.get()));
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace hipshot::tools
