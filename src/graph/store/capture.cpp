#include "graph/store/capture.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "base/utility.hpp"

namespace hipshot::graph::capture {
namespace {

using channel::Event;
using channel::Frontier;
using stream::Stream;
using work::Work;

constinit FastMutex captureLock;

constinit thread_local hipStreamCaptureMode threadMode = hipStreamCaptureModeGlobal;
// Zero until the thread begins a capture. Unlike the system's, it is never another thread's.
constinit thread_local uint64_t threadId = 0;

hipGraphNodeType nodeTypeOf(const work::Operation& operation) {
  return std::visit(
      Overloaded{
          [](const work::Nothing&) { return hipGraphNodeTypeEmpty; },
          [](const work::KernelLaunch&) { return hipGraphNodeTypeKernel; },
          [](const work::Copy&) { return hipGraphNodeTypeMemcpy; },
          [](const work::Fill&) { return hipGraphNodeTypeMemset; },
          [](const work::HostCall&) { return hipGraphNodeTypeHost; },
          [](const work::EventRecord&) { return hipGraphNodeTypeEventRecord; },
          [](const work::EventWait&) { return hipGraphNodeTypeWaitEvent; },
          [](const work::WordAccesses&) { return hipGraphNodeTypeBatchMemOp; },
          [](const work::Allocate&) { return hipGraphNodeTypeMemAlloc; },
          [](const work::Free&) { return hipGraphNodeTypeMemFree; },
          [](const work::Conditional&) -> hipGraphNodeType { return hipGraphNodeTypeConditional; },
      },
      operation);
}

// What one capture knows, from its beginning to its end.
struct CaptureState {
  uint64_t id = 0;
  hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
  uint64_t thread = 0;
  bool isInvalidated = false;

  // A handle, since a child graph goes when its parent does.
  hipGraph_t target = nullptr;
  OwnedGraph ownTarget;  // null if the graph is the program's

  Stream* origin = nullptr;
  std::vector<Stream*> members;  // the origin too
  Frontier lostFrontiers;        // of members that were destroyed
  // Nodes that the program put into a frontier or took out of one, which need no join.
  std::unordered_set<hipGraphNode_t> placedByHand;
};

// Invariant: exactly the members' `captured.capture` point to it.
// Threading: all but the two overrides need the lock held.
class Session final : public stream::Capture, public CaptureState {
 public:
  void record(Stream& stream, const work::Operation& operation) override;
  void lose(Stream& stream) override;

  bool isActive() const { return !isInvalidated && Graph::find(target) != nullptr; }

  Graph& activeGraph() const {
    Graph* graph = Graph::find(target);
    require(graph != nullptr && !isInvalidated, hipErrorStreamCaptureInvalidated,
            "an earlier error has invalidated the capture");
    return *graph;
  }

  // Whether the modes forbid the calling thread what a graph could not repeat.
  bool forbidsUnsafeCalls() const {
    if (threadMode == hipStreamCaptureModeRelaxed) return false;
    if (thread == threadId) return mode != hipStreamCaptureModeRelaxed;
    return mode == hipStreamCaptureModeGlobal && threadMode == hipStreamCaptureModeGlobal;
  }

  bool hasBlockingStreamOn(const device::Device& device) const {
    return std::ranges::any_of(members, [&](const Stream* member) {
      return member->isBlocking() && &member->device() == &device;
    });
  }

  void admit(Stream& stream) {
    members.push_back(&stream);
    stream.captured.capture.store(this, std::memory_order_release);
  }

  const Frontier& tidyFrontierOf(Stream& stream);
  void append(Stream& stream, Ref<const Work> work);
  bool isJoined() const;
  void finish();

 private:
  std::vector<bool> isSeen_;  // by slot; all false between calls
};

struct Sessions {
  std::vector<Session*> running;
  std::vector<Session*> idle;  // has room for all
  std::deque<Session> all;
  uint64_t lastId = 0;
};

Sessions& sessions() { return immortal<Sessions>(); }

Session* sessionOf(const Stream& stream) {
  return static_cast<Session*>(stream.captured.capture.load(std::memory_order_acquire));
}

// Null once that capture has ended.
Session* sessionWithId(uint64_t id) {
  const auto found = std::ranges::find(sessions().running, id, &Session::id);
  return found != sessions().running.end() ? *found : nullptr;
}

// The capture that the stream of an event's latest record is in now.
Session* sessionOfRecorder(const channel::RecordPlace& place) {
  const Stream* recorder = Stream::find(place.stream);
  return recorder != nullptr ? sessionOf(*recorder) : nullptr;
}

void release(Stream& member) {
  member.captured.frontier.clear();
  member.captured.capture.store(nullptr, std::memory_order_release);
}

// Invalidates each capture that `objects` to a call, and throws if there are any.
template <class Objects>
void refuseIf(Objects objects, hipError_t code, const char* cause) {
  bool isRefused = false;
  for (Session* session : sessions().running) {
    if (objects(*session)) isRefused = session->isInvalidated = true;
  }
  require(!isRefused, code, cause);
}

void refuseIfUnsafe() {
  refuseIf([](const Session& session) { return session.forbidsUnsafeCalls(); },
           hipErrorStreamCaptureUnsupported, "the mode of a capture in progress forbids the call");
}

void refuseIfCapturing(const Stream& stream, const char* cause) {
  refuseIf([&](const Session& session) { return &session == sessionOf(stream); },
           hipErrorStreamCaptureUnsupported, cause);
}

// Joins only append, so that each costs what it adds. This drops repeats and dead nodes.
const Frontier& Session::tidyFrontierOf(Stream& stream) {
  Frontier& frontier = stream.captured.frontier;
  if (frontier.size() == 1 && Node::find(frontier[0]) != nullptr) return frontier;
  isSeen_.resize(activeGraph().slotCount());
  std::erase_if(frontier, [this](hipGraphNode_t handle) {
    const Node* node = Node::find(handle);
    if (node == nullptr || isSeen_[node->slot]) return true;
    isSeen_[node->slot] = true;
    return false;
  });
  for (hipGraphNode_t handle : frontier) isSeen_[Node::find(handle)->slot] = false;
  return frontier;
}

void Session::append(Stream& stream, Ref<const Work> work) {
  Graph& graph = activeGraph();
  const hipGraphNodeType type = nodeTypeOf(work->operation());
  stream.captured.frontier.reserve(1);
  std::unique_ptr<NodeNotes> notes;
  if (type == hipGraphNodeTypeKernel && stream.priority() != 0) {
    notes = std::make_unique<NodeNotes>();
    notes->attributes.priority = stream.priority();
  }
  Node& node = graph.addNode(type, std::move(work), tidyFrontierOf(stream));
  node.isFromSideStream = &stream != origin;
  node.notes = std::move(notes);
  stream.captured.frontier.resize(1);
  stream.captured.frontier[0] = node.handle;
}

void Session::record(Stream& stream, const work::Operation& operation) {
  if (std::holds_alternative<work::Nothing>(operation)) return;
  Ref<const Work> work = Work::create(operation);
  const std::scoped_lock lock(captureLock);
  require(sessionOf(stream) == this, hipErrorStreamCaptureInvalidated,
          "another thread has ended the capture");
  append(stream, std::move(work));
}

void Session::lose(Stream& stream) {
  const std::scoped_lock lock(captureLock);
  if (sessionOf(stream) != this) return;
  if (&stream == origin) return finish();
  const Frontier& frontier = stream.captured.frontier;
  lostFrontiers.insert(lostFrontiers.end(), frontier.begin(), frontier.end());
  std::erase(members, &stream);
  release(stream);
}

// Work that has dependents is judged by them, so only the frontiers' leaves matter.
bool Session::isJoined() const {
  if (members.size() == 1 && lostFrontiers.empty()) return true;
  const std::unordered_set last(origin->captured.frontier.begin(), origin->captured.frontier.end());
  const auto isLoose = [&](hipGraphNode_t handle) {
    const Node* node = Node::find(handle);
    return node != nullptr && node->outgoing.empty() && !last.contains(handle) &&
           !placedByHand.contains(handle);
  };
  return std::ranges::none_of(lostFrontiers, isLoose) &&
         std::ranges::none_of(members, [&](const Stream* member) {
           return std::ranges::any_of(member->captured.frontier, isLoose);
         });
}

void Session::finish() {
  for (Stream* member : members) release(*member);
  if (Graph* graph = Graph::find(target)) --graph->captures;
  members.clear();  // Its room serves the next capture.
  static_cast<CaptureState&>(*this) = {.members = std::move(members)};
  std::erase(sessions().running, this);
  sessions().idle.push_back(this);
  if (--detail::inProgress == 0) stream::checkNullStreamWork = nullptr;
}

// The next idle session, with room made for it to run.
Session& prepareSession() {
  Sessions& known = sessions();
  if (known.idle.empty()) {
    known.running.reserve(known.all.size() + 1);
    known.idle.reserve(known.all.size() + 1);
    known.idle.push_back(&known.all.emplace_back());
  }
  return *known.idle.back();
}

// The null stream would have to wait for the capturing stream, and a graph cannot hold that.
void checkNullStreamWork(const device::Device& device) {
  const std::scoped_lock lock(captureLock);
  refuseIf(
      [&](const Session& session) {
        return session.isActive() && session.hasBlockingStreamOn(device);
      },
      hipErrorStreamCaptureImplicit, "the null stream depends on a capturing stream");
}

void markRecord(Event& event, Stream& stream, Session& session) {
  event.setPlace({stream.handle(), session.id, session.tidyFrontierOf(stream)});
}

}  // namespace

void begin(Stream& origin, hipStreamCaptureMode mode, Graph* graph,
           std::span<const hipGraphNode_t> frontier) {
  const std::scoped_lock lock(captureLock);
  require(sessionOf(origin) == nullptr, hipErrorIllegalState, "the stream is capturing already");
  OwnedGraph own = graph == nullptr ? Graph::create() : nullptr;
  Graph& target = own ? *own : *graph;
  for (hipGraphNode_t node : frontier) target.member(node);
  std::unordered_set given(frontier.begin(), frontier.end());
  Frontier first(frontier.begin(), frontier.end());
  Session& session = prepareSession();
  session.admit(origin);

  // Nothing fails from here on.
  session.id = ++sessions().lastId;
  if (threadId == 0) threadId = session.id;
  session.mode = mode;
  session.thread = threadId;
  session.target = target.handle();
  session.ownTarget = std::move(own);
  session.origin = &origin;
  session.placedByHand = std::move(given);
  origin.captured.frontier = std::move(first);
  sessions().idle.pop_back();
  sessions().running.push_back(&session);
  ++target.captures;
  ++detail::inProgress;
  stream::checkNullStreamWork = checkNullStreamWork;
}

hipGraph_t end(Stream& origin, bool takesGraph) {
  const std::scoped_lock lock(captureLock);
  Session* session = sessionOf(origin);
  require(takesGraph || (session != nullptr && !session->ownTarget),
          "the pointer to the graph may be null only after hipStreamBeginCaptureToGraph");
  require(session != nullptr, hipErrorIllegalState, "the stream is not capturing");
  require(session->origin == &origin, hipErrorStreamCaptureUnmatched,
          "the capture began in another stream");
  require(session->mode == hipStreamCaptureModeRelaxed || session->thread == threadId,
          hipErrorStreamCaptureWrongThread, "the capture began in another thread");
  const bool isActive = session->isActive();
  const bool isJoined = session->isJoined();
  hipGraph_t graph = session->target;
  if (isActive && isJoined) std::ignore = session->ownTarget.release();
  session->finish();
  require(isActive, hipErrorStreamCaptureInvalidated, "an earlier error invalidated the capture");
  require(isJoined, hipErrorStreamCaptureUnjoined, "a forked stream has work that is not joined");
  return graph;
}

Info infoOf(Stream& stream) {
  if (!detail::any() || (sessionOf(stream) == nullptr && !stream.isNull())) return {};
  const std::scoped_lock lock(captureLock);
  if (stream.isNull()) {
    for (const Session* session : sessions().running) {
      require(!session->isActive() || !session->hasBlockingStreamOn(stream.device()),
              hipErrorStreamCaptureImplicit, "the null stream depends on a capturing stream");
    }
  }
  Session* session = sessionOf(stream);
  if (session == nullptr) return {};
  if (!session->isActive()) return {hipStreamCaptureStatusInvalidated};
  return {hipStreamCaptureStatusActive, session->id, session->target,
          session->tidyFrontierOf(stream)};
}

void setFrontier(Stream& stream, std::span<const hipGraphNode_t> nodes, bool keepPresent) {
  const std::scoped_lock lock(captureLock);
  Session* session = sessionOf(stream);
  require(session != nullptr, hipErrorIllegalState, "the stream is not capturing");
  const Graph& graph = session->activeGraph();
  for (hipGraphNode_t node : nodes) graph.member(node);
  Frontier given(nodes.begin(), nodes.end());  // They may lie in the frontier itself.
  Frontier& frontier = stream.captured.frontier;
  session->placedByHand.insert(given.begin(), given.end());
  if (keepPresent) {
    frontier.insert(frontier.end(), given.begin(), given.end());
  } else {
    session->placedByHand.insert(frontier.begin(), frontier.end());
    frontier = std::move(given);
  }
}

hipStreamCaptureMode exchangeThreadMode(hipStreamCaptureMode mode) {
  return std::exchange(threadMode, mode);
}

std::unique_lock<FastMutex> pause(const Graph& graph) {
  return graph.captures != 0 ? std::unique_lock(captureLock) : std::unique_lock<FastMutex>();
}

bool detail::captureRecord(Stream& stream, Event& event, bool external) {
  const std::scoped_lock lock(captureLock);
  Session* session = sessionOf(stream);
  if (session == nullptr) return false;
  session->activeGraph();
  if (external) session->append(stream, Work::create(work::EventRecord{&event}));
  markRecord(event, stream, *session);
  return true;
}

bool detail::captureWait(Stream& stream, Event& event, bool external) {
  std::unique_lock lock(captureLock);
  Session* waiter = sessionOf(stream);
  if (external && waiter != nullptr) return false;  // The stream makes a node of it.
  if (waiter != nullptr) waiter->activeGraph();
  const channel::RecordPlace place = event.place();
  Session* source = external ? nullptr : sessionWithId(place.captureId);

  if (source == nullptr) {
    if (waiter == nullptr) return false;
    require(sessionOfRecorder(place) == nullptr, hipErrorStreamCaptureIsolation,
            "the event was recorded before its stream's capture began");
    lock.unlock();
    // The wait is for work outside the graph, so the stream itself does it, once.
    if (const Ref<channel::Marker> marker = event.marker()) stream.beginWork().follow(marker);
    return true;
  }

  source->activeGraph();
  require(!stream.isNull(), hipErrorInvalidHandle, "the null stream cannot join a capture");
  if (waiter == nullptr) {
    source->admit(stream);
  } else if (waiter->target != source->target) {
    refuseIf([&](const Session& session) { return &session == waiter || &session == source; },
             hipErrorStreamCaptureMerge, "the event belongs to another capture");
  }
  Frontier& frontier = stream.captured.frontier;
  frontier.insert(frontier.end(), place.frontier.begin(), place.frontier.end());
  return true;
}

void detail::checkUnsafeCall() {
  const std::scoped_lock lock(captureLock);
  refuseIfUnsafe();
}

void detail::checkUncapturable(Stream& stream) {
  if (sessionOf(stream) == nullptr) return;
  const std::scoped_lock lock(captureLock);
  refuseIfCapturing(stream, "the call cannot be captured");
}

void detail::checkSynchronize(Stream& stream) {
  if (stream.isNull()) return;
  const std::scoped_lock lock(captureLock);
  refuseIfCapturing(stream, "a capturing stream has no work to wait for");
  refuseIfUnsafe();
}

void detail::checkSynchronize(const device::Device& device) {
  const auto isOnDevice = [&](const Stream* member) { return &member->device() == &device; };
  const std::scoped_lock lock(captureLock);
  refuseIf([&](const Session& session) { return std::ranges::any_of(session.members, isOnDevice); },
           hipErrorStreamCaptureUnsupported, "a stream of the device is capturing");
}

void detail::checkObserve(const Event& event, bool waits) {
  const std::scoped_lock lock(captureLock);
  const channel::RecordPlace place = event.place();
  refuseIf([&](const Session& session) { return session.id == place.captureId; },
           hipErrorCapturedEvent, "the event's latest record was captured");
  if ((waits && place.stream != nullptr) || sessionOfRecorder(place) != nullptr) refuseIfUnsafe();
}

void detail::checkSynchronousTransfer(const Stream& stream) {
  const std::scoped_lock lock(captureLock);
  refuseIf(
      [&](const Session& session) {
        return &session == sessionOf(stream) || session.forbidsUnsafeCalls() ||
               (stream.isNull() && session.hasBlockingStreamOn(stream.device()));
      },
      hipErrorStreamCaptureImplicit, "a synchronous copy or fill cannot run during this capture");
}

}  // namespace hipshot::graph::capture
