#pragma once

#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "trace/records.hpp"

namespace hipshot::tools::tracing {

// The records of one process, read one at a time. A process that was killed may have left half of
// one, which ends them.
class Recording {
 public:
  struct Graph : trace::GraphRecord {
    std::span<const trace::Edge> edges;
  };
  struct Work : trace::WorkRecord {
    std::span<const trace::Activity> activities;  // by their beginnings
  };
  // Its spans last until the next is read.
  using Record =
      std::variant<std::monostate, trace::CallRecord, Graph, trace::GraphEndRecord, Work>;

  // Throws std::runtime_error if the file cannot be opened.
  explicit Recording(const std::filesystem::path& file);

  bool isEmpty() const { return process_.process == 0; }
  int process() const { return process_.process; }
  int rank() const { return process_.rank; }
  // Such as "rank 1: python3 (4711)".
  std::string title() const;

  Record next();
  // Once all are read, these tell what the records lack.
  bool isCutShort() const { return !isPaused_; }
  uint64_t unfinishedWork() const { return pause_.unfinished; }

  // A call's, or a kernel's without its signature.
  const std::string& nameOf(trace::NameId name) const { return names_.at(name); }
  // The kernel's, or what kind of transfer it is.
  std::string_view nameOf(const trace::Activity& activity) const;

 private:
  template <class Fixed, class Items>
  bool read(Fixed& fixed, Items& items, size_t count);

  std::ifstream file_;
  trace::ProcessRecord process_{};
  std::string program_;
  trace::PauseRecord pause_{};
  bool isPaused_ = false;
  std::vector<std::string> names_ = {""};
  std::vector<trace::Edge> edges_;
  std::vector<trace::Activity> activities_;
};

}  // namespace hipshot::tools::tracing
