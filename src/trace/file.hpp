// The file of records that this process writes for `hipshot trace`.
//
// Failure:   if it cannot be written, that is reported once and the recording ends.
// Threading: any thread may call these. Their lock comes after all others.

#pragma once

#include <span>

#include "trace/records.hpp"

namespace hipshot::trace::file {

// Whether the process runs under `hipshot trace`.
bool isRequested() noexcept;
// Whether a call that begins then is to be recorded, with its work.
bool covers(uint64_t time) noexcept;

void write(const CallRecord& call) noexcept;
// Each is matched by the later record that ends that launch or eager operation.
void expectWork() noexcept;
void write(const WorkRecord& work, std::span<const Activity> activities) noexcept;
GraphId beginGraph(uint32_t vertexCount, std::span<const Edge> edges) noexcept;
void endGraph(GraphId graph) noexcept;

// What has been written then survives the process. That also happens unprompted, within a moment.
void flush() noexcept;

}  // namespace hipshot::trace::file
