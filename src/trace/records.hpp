// What a traced process tells `hipshot trace`. Each process writes one file of these records, and
// the command of the same build reads and deletes it, so the layout is free to change.

#pragma once

#include <cstdint>
#include <ctime>

namespace hipshot::trace {

// "BEGIN END FOLDER": the window of time in which to record, and the folder for the files.
inline constexpr const char* kRequestVariable = "HIPSHOT_TRACE_REQUEST";

// All times are nanoseconds of the clock to which ROCr converts the GPUs' timestamps.
inline uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// Text is written once, and known by its number from then on.
using NameId = uint32_t;
// Execs are numbered from 1, in the order of their first traced launch.
using GraphId = uint32_t;

// A kernel, copy or fill that a GPU has done.
struct Activity {
  enum class Kind : uint8_t { Kernel, Upload, Download, DeviceCopy, Fill, WordAccess };
  static constexpr uint16_t kCopyEngine = UINT16_MAX;

  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t size = 0;    // a kernel's workgroups, or else bytes
  NameId kernel = 0;    // its symbol
  uint32_t vertex = 0;  // in its graph
  uint16_t workgroupSize = 0;
  uint16_t queue = 0;  // ROCr's number for it, or kCopyEngine
  uint8_t device = 0;
  Kind kind = Kind::Kernel;
  uint8_t lane = 0;  // 0 for its stream's own queue, and else 1 + its graph's side lane
};

// A record is a header, its struct, and then `count` of what its comment names.
struct RecordHeader {
  enum class Type : uint32_t { Process, Name, Call, Graph, GraphEnd, Work, Pause };

  Type type;
  uint32_t count;
};

// The first record. The characters of the program's name follow.
struct ProcessRecord {
  static constexpr auto kType = RecordHeader::Type::Process;
  int32_t process;
  int32_t rank;  // or -1
};

// Characters follow.
struct NameRecord {
  static constexpr auto kType = RecordHeader::Type::Name;
  NameId name;
};

struct CallRecord {
  static constexpr auto kType = RecordHeader::Type::Call;
  uint64_t begin;
  uint64_t end;
  NameId function;
  int32_t thread;
  int64_t result;
};

struct Edge {
  uint32_t from;
  uint32_t to;
};

// It comes before the graph's first work. Edges follow.
struct GraphRecord {
  static constexpr auto kType = RecordHeader::Type::Graph;
  GraphId graph;
  uint32_t vertexCount;
};

// No more work of that graph will come.
struct GraphEndRecord {
  static constexpr auto kType = RecordHeader::Type::GraphEnd;
  GraphId graph;
};

// The activities of one call follow. Each round of a loop has a record of its own, before the one
// that ends the launch.
struct WorkRecord {
  static constexpr auto kType = RecordHeader::Type::Work;
  uint64_t callBegin;
  int32_t thread;
  GraphId graph : 31;  // or 0 for eager work
  uint32_t endsLaunch : 1;
  uint64_t launch;  // among its graph's traced ones, from 1
};

// It ends each flush, so a file that ends otherwise has been cut short.
struct PauseRecord {
  static constexpr auto kType = RecordHeader::Type::Pause;
  uint64_t unfinished;  // launches and eager operations, whose records are still to come
};

}  // namespace hipshot::trace
