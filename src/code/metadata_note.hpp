// What stands between a code object's metadata notes and comgr, which trusts them.

#pragma once

#include <string>

#include "code/bytes.hpp"

namespace hipshot::code {

inline constexpr std::string_view kMetadataNoteOwner{"AMDGPU", sizeof "AMDGPU"};
inline constexpr uint32_t kMetadataNoteType = 32;

inline constexpr const char* kDamagedMetadata = "the code object's metadata is damaged";

// Throws hipErrorInvalidImage unless it is MessagePack that comgr can take: a map with a version
// of scalars, in which every key is a scalar and the lists that comgr merges are lists.
void checkMetadataNote(Bytes note);

// An ELF file of these notes alone. comgr copies the file that it is given, and reads every note.
std::string elfOfMetadata(std::span<const Bytes> notes);

}  // namespace hipshot::code
