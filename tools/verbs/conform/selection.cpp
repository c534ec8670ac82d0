#include "selection.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "launcher/text.hpp"

namespace hipshot::tools::conform {
namespace {

Names matching(const std::string& pattern, const Names& available) {
  const std::string glob = escaped(pattern, "[\\");
  Names names;
  for (const std::string& name : available) {
    if (fnmatch(glob.c_str(), name.c_str(), 0) == 0) names.insert(name);
  }
  return names;
}

// Blank lines and lines that start with # are skipped, unless a case has that very name.
std::vector<std::string> readNames(const std::string& path, const Names& available) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path)) {
    throw std::invalid_argument(fmt::format("cannot read the list of cases '{}'", path));
  }
  std::vector<std::string> names;
  for (std::string line; std::getline(file, line);) {
    if (line.find('\0') != std::string::npos) {
      throw std::invalid_argument(fmt::format("'{}' is not UTF-8 text", path));
    }
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    std::string name(trimmed(line));
    if (name.find('\r') != std::string::npos) {
      throw std::invalid_argument(fmt::format("'{}' ends its lines with CR alone; use LF", path));
    }
    if (available.contains(name) || !(name.empty() || name.starts_with('#'))) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

}  // namespace

Names select(const Selection& selection, const Names& available) {
  Names chosen;
  if (selection.patterns.empty() && selection.namesFile.empty()) chosen = available;
  for (const std::string& pattern : selection.patterns) {
    Names names = matching(pattern, available);
    if (names.empty()) throw std::invalid_argument(fmt::format("no case matches '{}'", pattern));
    chosen.merge(names);
  }
  if (!selection.namesFile.empty()) {
    for (const std::string& name : readNames(selection.namesFile, available)) {
      if (!available.contains(name)) {
        throw std::invalid_argument(fmt::format("'{}' names the case '{}', which no binary has",
                                                selection.namesFile, name));
      }
      chosen.insert(name);
    }
  }

  for (const std::string& pattern : selection.excludedPatterns) {
    for (const std::string& name : matching(pattern, available)) chosen.erase(name);
  }
  if (!selection.excludedNamesFile.empty()) {
    for (const std::string& name : readNames(selection.excludedNamesFile, available)) {
      chosen.erase(name);
    }
  }
  if (chosen.empty()) throw std::invalid_argument("there is no case left to run");
  return chosen;
}

}  // namespace hipshot::tools::conform
