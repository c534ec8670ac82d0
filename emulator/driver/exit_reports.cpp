#include "driver/exit_reports.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

namespace hipshot::emulator {
namespace {

constexpr int kFindingsStatus = 66;

void atExit(Driver& driver, void (*report)(Driver& driver, int status)) {
  struct Handler {
    Driver& driver;
    decltype(report) function;
    pid_t process;
  };
  const auto call = [](int status, void* context) {
    const std::unique_ptr<Handler> handler(static_cast<Handler*>(context));
    // A forked child inherits its parent's handlers.
    if (handler->process == getpid()) handler->function(handler->driver, status);
  };
  on_exit(call, new Handler{driver, report, getpid()});
}

void printStats(Driver& driver, int /*status*/) {
  const HipshotEmulatorCounters c = driver.counters();
  const std::string line = fmt::format(
      "hipshot-emulator: base={} format3={} format4={} barriers={} agent_fences={} "
      "system_fences={} signals={} doorbells={} other_packets={} sdma_copies={} "
      "dispatch_queues={} allocations={} mappings={} interrupts={} sdma_bytes={} unordered={} "
      "pm4_buffers={} pm4_words={} pm4_dispatches={} pm4_waits={} rocr_dispatches={}\n",
      c.baseDispatches, c.format3Dispatches, c.format4Dispatches, c.barriers,
      c.agentAcquires + c.agentReleases, c.systemAcquires + c.systemReleases, c.signals,
      c.doorbells, c.otherPackets, c.sdmaCopies, c.dispatchQueues, c.allocations, c.mappings,
      c.interrupts, c.sdmaBytes, c.unorderedDispatches, c.pm4Buffers, c.pm4Words, c.pm4Dispatches,
      c.pm4Waits, c.rocrDispatches);
  fputs(line.c_str(), stderr);
}

void failOnFindings(Driver& driver, int status) {
  unsigned count = 0;
  while (driver.takeFinding(nullptr, 0)) ++count;
  if (count == 0) return;
  fprintf(stderr, "hipshot-emulator: strict mode made %u finding%s\n", count,
          count == 1 ? "" : "s");
  // glibc lets a handler call exit: the remaining handlers still run, and the last status counts.
  if (status == EXIT_SUCCESS) exit(kFindingsStatus);
}

}  // namespace

void printStatsAtExit(Driver& driver) { atExit(driver, printStats); }
void failOnFindingsAtExit(Driver& driver) { atExit(driver, failOnFindings); }

}  // namespace hipshot::emulator
