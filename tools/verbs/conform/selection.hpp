// Which cases the user asked for.

#pragma once

#include <string>
#include <unordered_set>
#include <vector>

namespace hipshot::tools::conform {

using Names = std::unordered_set<std::string>;

// A case runs if a pattern or the file names it (or neither is given) and no exclusion does.
// In a pattern only * and ? are special. An empty file name means that there is no file.
struct Selection {
  std::vector<std::string> patterns;
  std::string namesFile;
  std::vector<std::string> excludedPatterns;
  std::string excludedNamesFile;
};

// Throws std::invalid_argument if something that was asked for does not exist, or nothing is left.
Names select(const Selection& selection, const Names& available);

}  // namespace hipshot::tools::conform
