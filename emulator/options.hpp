#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hipshot::emulator {

// The environment variable that carries the options into an emulated process.
inline constexpr const char* kOptionsVariable = "HIPSHOT_EMULATE";

inline constexpr unsigned kMaxGpus = 8;

enum class Profile {
  Gfx90aExt,  // also takes ext dispatch formats 3 and 4, as no real gfx90a does
  Gfx90a,
  Gfx942,
  Gfx1100,
  Gfx1101,
  Gfx1102,
  Gfx1103,
};

// The option that chooses it.
const char* nameOf(Profile profile);

// How a dispatch has reached the GPU: in a packet that the host or a kernel wrote, or in a PM4
// buffer.
enum class Way { Host, Device, Pm4 };
using Ways = std::bitset<3>;

struct Options {
  Profile profile = Profile::Gfx90aExt;
  unsigned gpus = 1;
  bool skipShaders = false;
  std::vector<std::string> runPrefixes;  // kernels that run in spite of `skipShaders`
  std::optional<std::uint64_t> seed;     // set: queues interleave at random
  bool strict = false;                   // implies a seed
  bool indexLast = false;                // implies `strict`, and also checks for torn fetches
  std::uint64_t slowMicroseconds = 0;    // the least that a dispatch or a copy takes
  Ways slowWays;                         // engines/defects.hpp has these three
  Ways wrongWays;
  Ways hungWays;
  bool stats = false;
  bool apu = false;       // device memory is a share of the host's
  bool smallBar = false;  // the host cannot address device memory
  bool xgmi = false;      // each pair of GPUs has an xGMI link, and not only PCIe
};

// Parses a comma-separated list such as "gpus=2,skip-shaders", which may be empty. Where an option
// repeats, the last one counts, except that `run=` and the ways add up.
// Throws std::invalid_argument with a message that names the offending word.
Options parseOptions(std::string_view text);

}  // namespace hipshot::emulator
