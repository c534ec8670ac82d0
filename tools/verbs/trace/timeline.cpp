#include "timeline.hpp"

#include <fmt/compile.h>

#include <nlohmann/json.hpp>

namespace hipshot::tools::tracing {
namespace {

using trace::Activity;

std::string jsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// The format's unit is the microsecond.
void appendTime(fmt::memory_buffer& text, std::string_view key, uint64_t nanoseconds) {
  fmt::format_to(fmt::appender(text), FMT_COMPILE(",\"{}\":{}.{:03}"), key, nanoseconds / 1000,
                 nanoseconds % 1000);
}

std::string_view categoryOf(const Activity& activity) {
  switch (activity.kind) {
    case Activity::Kind::Kernel: return "kernel";
    case Activity::Kind::Fill: return "fill";
    case Activity::Kind::WordAccess: return "value";
    default: return "copy";
  }
}

[[noreturn]] void failToWrite(const std::filesystem::path& path) {
  throw std::system_error(errno, std::generic_category(),
                          fmt::format("cannot write '{}'", path.string()));
}

}  // namespace

Timeline::Timeline(std::filesystem::path file, uint64_t start, bool isEmulated)
    : path_(std::move(file)),
      file_(std::fopen(path_.c_str(), "we")),
      start_(start),
      isEmulated_(isEmulated) {
  if (!file_) failToWrite(path_);
  text_.append(std::string_view(R"({"displayTimeUnit":"ns","traceEvents":[)"));
}

void Timeline::beginProcess(const Recording& recording) {
  recording_ = &recording;
  tracks_.clear();
  threads_.clear();
  addMetadata(recording.process(), "process", jsonString(recording.title()), processes_++);
}

void Timeline::add(const trace::CallRecord& call) {
  if (threads_.insert(call.thread).second) {
    addMetadata(call.thread, "thread", R"("HIP calls")", 0);
  }
  beginEvent('X', quotedName(recording_->nameOf(call.function)), call.thread, call.begin);
  appendTime(text_, "dur", call.end - call.begin);
  const auto out = fmt::appender(text_);
  if (call.result != 0) fmt::format_to(out, R"(,"args":{{"result":{}}})", call.result);
  text_.append(std::string_view(R"(,"cat":"call"})"));
}

void Timeline::add(const Recording::Work& work) {
  const auto out = fmt::appender(text_);
  for (const Activity& activity : work.activities) {
    const int track = trackFor(activity);
    beginEvent('X', quotedName(recording_->nameOf(activity)), track, activity.begin);
    appendTime(text_, "dur", activity.end - activity.begin);
    fmt::format_to(out, FMT_COMPILE(R"(,"cat":"{}","args":{{)"), categoryOf(activity));
    if (work.graph != 0) {
      fmt::format_to(out, FMT_COMPILE(R"("graph":{},"launch":{},"node":{},)"),
                     trace::GraphId{work.graph}, work.launch, activity.vertex);
    }
    if (activity.kind == Activity::Kind::Kernel) {
      fmt::format_to(out, FMT_COMPILE(R"("workgroups":{},"workgroup size":{}}}}})"), activity.size,
                     activity.workgroupSize);
    } else {
      fmt::format_to(out, FMT_COMPILE(R"("bytes":{}}}}})"), activity.size);
    }

    // An arrow's ends belong to the events that they lie within.
    ++arrows_;
    beginEvent('s', R"("launch")", work.thread, work.callBegin + 1);
    fmt::format_to(out, FMT_COMPILE(R"(,"cat":"arrow","id":{}}})"), arrows_);
    beginEvent('f', R"("launch")", track, activity.begin);
    fmt::format_to(out, FMT_COMPILE(R"(,"cat":"arrow","bp":"e","id":{}}})"), arrows_);
  }
}

void Timeline::finish() {
  text_.append(std::string_view("\n]}\n"));
  flush();
  if (std::fclose(file_.release()) != 0) failToWrite(path_);
}

// Streams that share a queue deliver its work out of order, but not by much.
bool Timeline::Track::tryToPlace(const Activity& activity) {
  constexpr size_t kRemembered = 4096;
  const auto later = recent.lower_bound(activity.begin);
  if ((later != recent.end() && later->first < activity.end) ||
      (later != recent.begin() && std::prev(later)->second > activity.begin)) {
    return false;
  }
  recent.emplace_hint(later, activity.begin, activity.end);
  if (recent.size() > kRemembered) recent.erase(recent.begin());
  return true;
}

int Timeline::trackFor(const Activity& activity) {
  std::vector<Track>& ofQueue = tracks_[{activity.device, activity.queue}];
  for (Track& track : ofQueue) {
    if (track.tryToPlace(activity)) return track.id;
  }
  const std::string name =
      fmt::format("{}GPU {} {}{}", isEmulated_ ? "emulated " : "", activity.device,
                  activity.queue == Activity::kCopyEngine ? "copy engines"
                                                          : fmt::format("queue {}", activity.queue),
                  ofQueue.empty() ? "" : ", overlapping");
  Track& track = ofQueue.emplace_back(Track{++lastTrack_});
  track.tryToPlace(activity);
  addMetadata(track.id, "thread", jsonString(name), 1 + (activity.device << 16 | activity.queue));
  return track.id;
}

const std::string& Timeline::quotedName(std::string_view name) {
  const auto known = quotedNames_.find(name);
  return (known != quotedNames_.end() ? known : quotedNames_.emplace(name, jsonString(name)).first)
      ->second;
}

void Timeline::beginEvent(char phase, std::string_view quotedName, int track, uint64_t time) {
  constexpr size_t kBufferBytes = 1 << 20;
  if (text_.size() > kBufferBytes) flush();
  fmt::format_to(
      fmt::appender(text_), FMT_COMPILE("{}\n{{\"ph\":\"{}\",\"name\":{},\"pid\":{},\"tid\":{}"),
      std::exchange(hasEvents_, true) ? "," : "", phase, quotedName, recording_->process(), track);
  appendTime(text_, "ts", std::max(time, start_) - start_);
}

void Timeline::addMetadata(int track, std::string_view kind, std::string_view quotedName,
                           int sortIndex) {
  beginEvent('M', fmt::format(R"("{}_name")", kind), track, start_);
  fmt::format_to(fmt::appender(text_), R"(,"args":{{"name":{}}}}})", quotedName);
  beginEvent('M', fmt::format(R"("{}_sort_index")", kind), track, start_);
  fmt::format_to(fmt::appender(text_), R"(,"args":{{"sort_index":{}}}}})", sortIndex);
}

void Timeline::flush() {
  if (std::fwrite(text_.data(), 1, text_.size(), file_.get()) != text_.size()) failToWrite(path_);
  text_.clear();
}

}  // namespace hipshot::tools::tracing
