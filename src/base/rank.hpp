#pragma once

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace hipshot {

// This process's number in a job of several, as torchrun, Open MPI, MPICH or Slurm gives it.
inline std::optional<int> rankOfThisProcess() {
  for (const char* variable : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const char* value = std::getenv(variable);
    const std::string_view text = value ? value : "";
    int rank = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rank);
    if (error == std::errc() && end == text.data() + text.size() && rank >= 0) return rank;
  }
  return std::nullopt;
}

}  // namespace hipshot
