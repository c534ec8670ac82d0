// What the doctor tries. Each probe runs in a child process, with its own environment.

#pragma once

#include "launcher/probing.hpp"

namespace hipshot::tools::doctor {

struct Probe {
  const char* title;
  const char* check;  // one of probe/checks.hpp
  // A probe with settings tries what is not the default, so its failure is news but no fault.
  Environment settings;
  bool needsExtFormats = false;  // Older GPUs are known to stop their queues on those.
  bool runsOnStock = true;
};

inline std::vector<Probe> allProbes() {
  return {
      {"order in a chain", "chain"},
      {"order across branches", "branches"},
      {"order across streams", "streams"},
      {"visibility to and from the host", "visibility"},
      {"edits during launches", "edits"},
      {"order between GPUs", "gpus"},
      {"peer access", "peers"},
      {"sharing between processes", "sharing"},
      {.title = "conditional loops", .check = "loops", .runsOnStock = false},
      {"device publication of loops", "loops", {{"HIPSHOT_PUBLISH", "device"}}},
      {"device publication of edits", "edits", {{"HIPSHOT_PUBLISH", "device"}}},
      {"base packets", "branches", {{kFormatVariable, "base"}}, true},
      {"format 3", "branches", {{kFormatVariable, "3"}}, true},
      {"format 4", "branches", {{kFormatVariable, "4"}}, true},
  };
}

}  // namespace hipshot::tools::doctor
