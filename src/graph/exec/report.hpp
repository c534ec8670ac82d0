// What the library tells `hipshot explain`. The two are built together, so the form may change.
//
// Each instantiation appends these lines to the file, in one write, and so does an exec that has
// learnt a schedule. Signals are numbered from 1.
//
//   origin PROCESS RANK DEVICE COUNTER
//   graph VERTICES BATCHES HOST_BYTES GPU_PUBLISHES IS_LEARNT PM4_BUFFERS PM4_DISPATCHES PM4_WORDS
//   node BATCH IS_NODE IS_KERNEL ARGUMENT_BYTES SIGNAL N WAIT... N DEPENDENCY... N LABEL
//   batch ROLE DEVICE LANE ENDS_STAGE VERTEX PACKETS                                for each batch
//   packet VERTEX WORD...                                                          after its batch
//   end
//
// There is a node line for each vertex. RANK, BATCH and VERTEX count from 0, and are -1 for none. N
// is the length of what follows.

#pragma once

#include <cstddef>
#include <cstdint>

namespace hipshot::graph {

// Names the file, which must exist.
inline constexpr const char* kReportVariable = "HIPSHOT_GRAPH_REPORTS";

// The file starts with so many 64-bit counters, most of which stay a hole in it. A report's
// launches are counted in its COUNTER as they happen, so that none is lost when the process is
// killed. The first one counts the reports.
inline constexpr size_t kReportCounters = size_t{1} << 24;
inline constexpr size_t kReportCounterBytes = kReportCounters * sizeof(uint64_t);

}  // namespace hipshot::graph
