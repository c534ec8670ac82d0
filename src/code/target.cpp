#include "code/target.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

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
  if (gpu.major == 11 && gpu.minor == 7) return "gfx11-7-generic";
  if (gpu.major == 12 && gpu.minor == 5) return "gfx12-5-generic";
  if (gpu.major == 13 && gpu.minor == 1) return "gfx13-generic";
  return std::nullopt;
}

}  // namespace

// LLVM called the architecture "amdgcn" until 2026, and now "amdgpu" with a version, as in
// "amdgpu9.50-amd-amdhsa-unknown-gfx950".
std::optional<std::string_view> targetIn(std::string_view name) {
  const size_t system = name.find("-amd-amdhsa-");
  const size_t processor = name.find("-gfx", system);
  if (processor == std::string_view::npos) return std::nullopt;
  std::string_view architecture = name.substr(0, system);
  architecture.remove_prefix(architecture.rfind('-') + 1);
  if (architecture != "amdgcn" && !architecture.starts_with("amdgpu")) return std::nullopt;
  return name.substr(processor + 1);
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

std::vector<std::string> targetsFor(const device::Isa& gpu) {
  std::vector<std::string> targets = {gpu.processor};
  if (const auto family = familyOf(gpu)) targets.emplace_back(*family);
  std::string_view settings = gpu.target;
  takeField(settings);
  while (!settings.empty()) {
    const std::string_view setting = takeField(settings);
    std::vector<std::string> doubled;
    for (const std::string& target : targets) {
      doubled.push_back(fmt::format("{}:{}", target, setting));
      doubled.push_back(target);
    }
    targets = std::move(doubled);
  }
  return targets;
}

void refuseCode(const std::string& cause) { fail(hipErrorNoBinaryForGpu, cause); }

void refuseTargets(std::string_view offered, const device::Isa& gpu) {
  refuseCode(
      fmt::format("the device code is for {}, but the GPU is {}; compile it with --offload-arch={}",
                  offered, gpu.target, gpu.processor));
}

}  // namespace hipshot::code
