#include "code/target.hpp"

namespace hipshot::code {
namespace {

// Removes the first of the fields that colons separate.
std::string_view takeField(std::string_view& fields) {
  const std::string_view first = fields.substr(0, fields.find(':'));
  fields.remove_prefix(std::min(first.size() + 1, fields.size()));
  return first;
}

bool hasSetting(const device::Isa& gpu, std::string_view setting) {
  for (std::string_view fields = gpu.target; !fields.empty();) {
    if (takeField(fields) == setting) return true;
  }
  return false;
}

// The generic processor whose code the GPU runs, if there is one.
std::optional<std::string_view> familyOf(const device::Isa& gpu) {
  const bool hasMatrixCores = gpu.processor == "gfx908" || gpu.processor == "gfx90a";
  if (gpu.processor == "gfx942" || gpu.processor == "gfx950") return "gfx9-4-generic";
  if (gpu.major == 9 && gpu.minor == 0 && !hasMatrixCores) return "gfx9-generic";
  if (gpu.major == 10 && gpu.minor == 1) return "gfx10-1-generic";
  if (gpu.major == 10 && gpu.minor == 3) return "gfx10-3-generic";
  if (gpu.major == 11 && gpu.minor <= 5) return "gfx11-generic";
  if (gpu.major == 12 && gpu.minor == 0) return "gfx12-generic";
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> targetIn(std::string_view name) {
  constexpr std::string_view kTriple = "amdgcn-amd-amdhsa-";
  const size_t triple = name.find(kTriple);
  const size_t processor = name.find("gfx", triple);
  if (processor == std::string_view::npos) return std::nullopt;
  return name.substr(processor);
}

int suitability(std::string_view target, const device::Isa& gpu) {
  constexpr int kGeneric = 1;
  constexpr int kExact = 16;  // beats a generic target with any settings
  const std::string_view processor = takeField(target);
  if (processor != gpu.processor && processor != familyOf(gpu)) return 0;
  int score = processor == gpu.processor ? kExact : kGeneric;
  for (; !target.empty(); ++score) {
    if (!hasSetting(gpu, takeField(target))) return 0;
  }
  return score;
}

}  // namespace hipshot::code
