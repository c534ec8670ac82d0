#include "channel/traced_work.hpp"

#include "channel/timestamps.hpp"
#include "trace/activity.hpp"
#include "trace/file.hpp"

namespace hipshot::channel {
namespace {

using trace::Activity;

uint16_t numberOf(const device::Queue& queue) {
  return static_cast<uint16_t>(queue.handle->id % Activity::kCopyEngine);
}

void readTimes(hsa_signal_t signal, bool mayTakeEngine, Activity& activity) {
  mayTakeEngine ? readCopyTimes(signal, activity) : readTicks(signal, activity);
}

}  // namespace

TracedOperation::TracedOperation(const work::Operation& operation, const device::Queue& queue,
                                 Ref<Marker> end, bool mayTakeEngine)
    : TracedWork(trace::currentCause(), end->timeline().streamNumber),
      activity_(trace::activityOf(operation)),
      end_(std::move(end)),
      mayTakeEngine_(mayTakeEngine) {
  activity_.queue = numberOf(queue);
  if (mayTakeEngine) timeCopyEngines();
}

void TracedOperation::read(std::vector<Activity>& activities) const {
  readTimes(end_->signal().handle(), mayTakeEngine_, activities.emplace_back(activity_));
  convertTicks({&activities.back(), 1});
}

GraphInFile::GraphInFile(uint32_t vertexCount, std::span<const trace::Edge> edges)
    : id(trace::file::beginGraph(vertexCount, edges)) {}

GraphInFile::~GraphInFile() { trace::file::endGraph(id); }

// It is delivered before its launch, which keeps the graph in the file until then.
class TracedLaunch::Round final : public TracedWork {
 public:
  explicit Round(const TracedLaunch& launch)
      : TracedWork(launch.cause, launch.stream), membership_(launch.membership()) {
    membership_.endsLaunch = false;
  }

  bool isFinished() const override { return true; }
  void read(std::vector<Activity>& activities) const override {
    activities.insert(activities.end(), inTicks.begin(), inTicks.end());
    convertTicks(std::span(activities).last(inTicks.size()));
  }
  Membership membership() const override { return membership_; }

  std::vector<Activity> inTicks;

 private:
  Membership membership_;
};

TracedLaunch::TracedLaunch(const TracedGraph& graph, const Commands& commands, const Lanes& lanes,
                           Timeline& timeline, Ref<const LaunchBinding> binding)
    : TracedWork(trace::currentCause(), timeline.streamNumber),
      graph_(&graph),
      binding_(std::move(binding)),
      end_{Ref(&timeline), timeline.nextTicket()},
      number_(graph.inFile && cause.isForFile() ? ++graph.inFile->launches : 0),
      queues_{numberOf(lanes.ownQueue())} {
  for (const aql::Lane lane : commands.sideLanes) queues_.push_back(numberOf(lanes[lane]));
  if (commands.subjects && !commands.subjects->engineCopies.empty()) timeCopyEngines();
}

void TracedLaunch::noteRound(uint32_t firstSignal, uint32_t signalCount) const noexcept {
  const auto nodeFrom = [this](uint32_t signal) {
    return std::ranges::lower_bound(graph_->nodes, signal, {}, &TracedGraph::Node::signal);
  };
  try {
    auto round = std::make_unique<Round>(*this);
    readNodes({nodeFrom(firstSignal), nodeFrom(firstSignal + signalCount)}, round->inTicks);
    collector::add(nullptr, std::move(round));
  } catch (const std::exception&) {
    collector::reportLoss();
  }
}

void TracedLaunch::read(std::vector<Activity>& activities) const {
  const size_t first = activities.size();
  readNodes(graph_->nodes, activities);
  convertTicks(std::span(activities).subspan(first));
}

// A node whose signal is still armed lies on a branch that was not taken, or in a loop.
void TracedLaunch::readNodes(std::span<const TracedGraph::Node> nodes,
                             std::vector<Activity>& activities) const {
  for (const TracedGraph::Node& node : nodes) {
    if (!binding_->isCompleted(node.signal)) continue;
    Activity& activity = activities.emplace_back(node.activity);
    activity.queue = queues_[activity.lane];
    readTimes(binding_->signals()[node.signal], node.mayTakeEngine, activity);
  }
}

TracedWork::Membership TracedLaunch::membership() const {
  return {.isOfGraph = true,
          .graph = graph_->inFile ? graph_->inFile->id : 0,
          .launch = number_,
          .endsLaunch = true};
}

}  // namespace hipshot::channel
