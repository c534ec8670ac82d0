#include "probing.hpp"

#include <algorithm>
#include <sstream>

#include "base/ignored_variables.hpp"

namespace hipshot::tools {

Command probeCommand(Runtime runtime, const Emulation& emulation, std::vector<std::string> task,
                     Environment settings) {
  task.insert(task.begin(), installedProgram("hipshot-probe"));
  settings.merge(probeEnvironment(runtime, emulation));
  settings["HIPSHOT_LOG_FILE"] = "";  // Those files are for the user's own processes.
  // Under a profiler the host publishes, so another way would pass its trials without having run.
  settings["HSA_TOOLS_LIB"] = "";
  settings["ROCPROFILER_REGISTER_ENABLED"] = "0";
  if (runtime == Runtime::Hipshot) {  // Each probe would say again that it ignores them.
    for (const IgnoredVariable& variable : kIgnoredVariables) settings[variable.name] = "";
  }
  return {
      .arguments = std::move(task), .environment = std::move(settings), .timeLimit = Seconds(20)};
}

std::vector<Gpu> kindsOfGpu(const Emulation& emulation) {
  Command command =
      probeCommand(Runtime::Hipshot, emulation, {"list"}, {{kFormatVariable, "base"}});
  command.keepErrors = false;
  const Completion listing = runChild(command);
  std::vector<Gpu> gpus;
  if (!listing.succeeded()) return gpus;
  std::istringstream lines(listing.output);
  unsigned target = 0;
  for (Gpu gpu{}; lines >> gpu.ordinal >> target >> gpu.mayTakePm4 >> std::ws;) {
    std::getline(lines, gpu.identity, '\t');
    std::getline(lines, gpu.silicon);
    gpu.mayTakeExtFormats = emulation || target >= kFirstFormat4Target;
    if (std::ranges::count(gpus, gpu.silicon, &Gpu::silicon) == 0) gpus.push_back(gpu);
  }
  return gpus;
}

}  // namespace hipshot::tools
