// What the library tells `hipshot explain`. The two are built together, so the form may change.
//
// Each instantiation appends these lines to the file, in one write, and so does an exec that has
// learnt a schedule. Signals are numbered from 1.
//
//   graph VERTICES BATCHES HOST_BYTES GPU_PUBLISHES IS_LEARNT
//   node BATCH IS_NODE ARGUMENT_BYTES SIGNAL N WAIT... N DEPENDENCY... N LABEL     for each vertex
//   batch ROLE DEVICE LANE ENDS_STAGE VERTEX PACKETS                                for each batch
//   packet VERTEX WORD...                                                          after its batch
//   end
//
// BATCH and VERTEX count from 0, and are -1 for none. N is the length of what follows.

#pragma once

namespace hipshot::graph {

// Names the file, which must exist.
inline constexpr const char* kReportVariable = "HIPSHOT_GRAPH_REPORTS";

}  // namespace hipshot::graph
