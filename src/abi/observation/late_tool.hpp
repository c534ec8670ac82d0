#pragma once

namespace hipshot::abi {

// Nothing announces a tool that attaches to a running process, so each launch of a graph looks for
// one that has taken its slot.
void noticeLateTool() noexcept;

}  // namespace hipshot::abi
