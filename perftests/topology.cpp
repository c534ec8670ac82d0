// graph-topology: what it costs to instantiate and launch the four reference graphs, on whichever
// runtime the process has.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <numeric>

#include "affinity.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace hipshot::perf {
namespace {

struct Settings {
  std::vector<std::string> shapes{kReferenceShapes.begin(), kReferenceShapes.end()};
  std::optional<size_t> length;
  std::optional<size_t> width;
  double kernelMicroseconds = 0;
  size_t repeats = 1000;
  bool upload = false;
};

std::uint64_t ticksIn(double microseconds) {
  int kilohertz = 0;
  HIP_CALL(hipDeviceGetAttribute, &kilohertz, hipDeviceAttributeWallClockRate, 0);
  return static_cast<std::uint64_t>(microseconds * kilohertz / 1000);
}

std::vector<double> timesBetweenEvents(const Exec& exec, const Stream& stream, size_t repeats) {
  const Event start = makeEvent(hipEventDefault);
  const Event stop = makeEvent(hipEventDefault);
  std::vector<double> samples(repeats);
  for (double& sample : samples) {
    HIP_CALL(hipEventRecord, start.get(), stream.get());
    launch(exec, stream);
    HIP_CALL(hipEventRecord, stop.get(), stream.get());
    HIP_CALL(hipEventSynchronize, stop.get());
    float milliseconds = 0;
    HIP_CALL(hipEventElapsedTime, &milliseconds, start.get(), stop.get());
    sample = 1000.0 * milliseconds;
  }
  return samples;
}

// Keeps what a runtime does only once from being charged to the first graph.
void warmUpRuntime() {
  const Stream stream = makeStream();
  Workload workload(parseShape("chain:1"));
  const Exec exec = instantiate(workload.build());
  launch(exec, stream);
  finishAll();
}

void measure(const Shape& shape, const Settings& settings) {
  const auto nodes = static_cast<double>(shape.nodes.size());
  const auto print = [&](std::string_view what, double microseconds) {
    fmt::print("  {:46}{:12.2f}{:12.4f}\n", what, microseconds, microseconds / nodes);
  };
  const Stream stream = makeStream();
  Workload workload(shape, ticksIn(settings.kernelMicroseconds));
  workload.warmUp(stream);
  const Graph graph = workload.build();
  fmt::print("{:48}{:>12}{:>12}\n", fmt::format("{}, {} nodes", shape.name, nodes), "total us",
             "per node");

  Exec exec;
  print("instantiate", timeOf([&] { exec = instantiate(graph); }));
  if (settings.upload) {
    print("upload, end to end", timeOf([&] {
            HIP_CALL(hipGraphUpload, exec.get(), stream.get());
            finish(stream);
          }));
  }
  const double firstCall = timeOf([&] { launch(exec, stream); });
  const double firstWait = timeOf([&] { finish(stream); });
  print("first launch, call", firstCall);
  print("first launch, end to end", firstCall + firstWait);

  // Each launch meets an idle stream, so none waits for room in a ring.
  std::vector<double> calls(settings.repeats);
  for (double& call : calls) {
    call = timeOf([&] { launch(exec, stream); });
    finish(stream);
  }
  print("repeat launch, mean",
        std::reduce(calls.begin(), calls.end()) / static_cast<double>(calls.size()));
  print("repeat launch, median", median(calls));
  print("repeat launch, 99th percentile", quantile(calls, 0.99));
  print(emulatorCounters() ? "between events, median (emulator, not a GPU)"
                           : "device time between events, median",
        median(timesBetweenEvents(exec, stream, settings.repeats)));
  finishAll();
}

int run(int argc, char** argv) {
  Settings settings;
  CLI::App app("Times the instantiation and launch of the reference graphs.", "graph-topology");
  app.add_option("--shape", settings.shapes, "Graphs to time; all four by default")
      ->delimiter(',')
      ->check(CLI::IsMember(settings.shapes));
  app.add_option("--length", settings.length, "Nodes in a chain or branch")
      ->check(CLI::Range(size_t{1}, kMaxNodes));
  app.add_option("--width", settings.width, "Branches of parallel and hexagon")
      ->check(CLI::Range(size_t{1}, kMaxNodes));
  app.add_option("--kernel-us", settings.kernelMicroseconds, "How long each kernel spins")
      ->check(CLI::Range(0.0, 1e6));
  app.add_option("--repeats", settings.repeats, "Launches to time")
      ->capture_default_str()
      ->check(CLI::Range(1, 10'000'000));
  app.add_flag("--upload", settings.upload, "Call hipGraphUpload before the first launch");
  CLI11_PARSE(app, argc, argv);

  warmUpRuntime();
  separateFromEmulator();
  for (const std::string& name : settings.shapes) {
    measure(referenceShape(name, settings.length, settings.width), settings);
    std::fflush(stdout);
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace hipshot::perf

int main(int argc, char** argv) try {
  return hipshot::perf::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "graph-topology: %s\n", error.what());
  return EXIT_FAILURE;
}
