// Remembers the way to publish that `hipshot tune` has chosen for each kind of GPU. The choices lie
// beside the answers about format 4, and hold for one version of hipshot. The library only reads
// them. Each `gpu` comes from device::identityOfSilicon().

#pragma once

#include <filesystem>

#include "publication/way.hpp"

namespace hipshot::publication {

// Nothing if no choice is stored. A file that is damaged or edited counts as none, and is reported:
// a way that no trial has passed could hang the GPU.
std::optional<Way> tunedWay(std::string_view gpu);

// Nothing if the environment names no folder for it.
std::optional<std::filesystem::path> tuningFile(std::string_view gpu);

// Returns false if the file cannot be written.
bool storeTunedWay(std::string_view gpu, Way way);

// Those of all GPUs and versions. Returns how many there were; throws if one cannot be removed.
size_t forgetTunedWays();

}  // namespace hipshot::publication
