// Runs scenarios on RCCL, for `./dev clients rccl`. It is linked to stock, and uses public APIs
// only.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <numeric>
#include <span>
#include <string>

#include "job.hpp"

namespace hipshot::clients {
namespace {

const std::map<std::string, void (*)(const Job&)> kScenarios{
    {"collectives", runEveryCollective}, {"missing-wait", runWithoutWait},
    {"branches", runOnParallelBranches}, {"priority", runOnPrioritySideStream},
    {"many-streams", runOnManyStreams},  {"far-ahead", runFarAhead},
    {"dead-rank", surviveDeadRank},      {"absent-rank", surviveAbsentRank}};

int refuse() {
  std::fputs(
      "Usage: rccl-scenarios one-process RANKS collectives\n"
      "       rccl-scenarios processes|two-hosts RANKS SCENARIO...\n"
      "RANKS is 2 to 8. The scenarios are:",
      stderr);
  for (const auto& [name, run] : kScenarios) std::fprintf(stderr, " %s", name.c_str());
  std::fputs("\n", stderr);
  return 2;
}

int runScenarios(const Job& job, std::span<char*> names) {
  try {
    HIP_CALL(hipSetDevice, job.rank());
    // Each process has an emulator's thread too, and many waits that spin would starve those.
    if (job.ranks > 2) HIP_CALL(hipSetDeviceFlags, hipDeviceScheduleBlockingSync);
    for (const char* name : names) kScenarios.at(name)(job);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace
}  // namespace hipshot::clients

int main(int argc, char** argv) {
  using namespace hipshot::clients;
  if (argc < 4) return refuse();
  const std::string layout = argv[1];
  const int ranks = std::atoi(argv[2]);
  const std::span names(argv + 3, argv + argc);
  const bool isOneProcess = layout == "one-process";
  const auto suits = [&](const std::string& name) {
    return isOneProcess ? name == "collectives" : kScenarios.contains(name);
  };
  if (!isOneProcess && layout != "processes" && layout != "two-hosts") return refuse();
  if (ranks < 2 || ranks > 8 || !std::ranges::all_of(names, suits)) return refuse();

  const int status = runRanks(isOneProcess ? 1 : ranks, [&](int process, Rendezvous& rendezvous) {
    // RCCL tells machines apart by this, in place of their names.
    if (layout == "two-hosts") setenv("NCCL_HOSTID", process < ranks / 2 ? "first" : "second", 1);
    std::vector<int> ownRanks(isOneProcess ? ranks : 1);
    std::iota(ownRanks.begin(), ownRanks.end(), process);
    return runScenarios({ranks, ownRanks, rendezvous}, names);
  });
  if (status == EXIT_SUCCESS) std::printf("%d ranks passed\n", ranks);
  return status;
}
