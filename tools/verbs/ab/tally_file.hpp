#pragma once

#include "comparison.hpp"
#include "launcher/scratch_file.hpp"

namespace hipshot::tools::ab {

// The command's side of the file in which the call timer counts the calls of one run.
class TallyFile {
 public:
  TallyFile();

  std::filesystem::path path() const { return file_.path(); }

  // Calls count only between these times of nanosecondsNow(), which at first none does.
  void countBetween(uint64_t from, uint64_t until) const;

  // Sets the run's `calls` and `ranks`.
  void readInto(Run& run) const;

 private:
  ScratchFile file_;
};

}  // namespace hipshot::tools::ab
