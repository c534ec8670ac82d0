// Writes recordings in Chrome's trace format, in memory that does not grow with their length.

#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <memory>
#include <set>

#include "recording.hpp"

namespace hipshot::tools::tracing {

class Timeline {
 public:
  // Times count from `start`. Every member throws std::system_error if the file cannot be written.
  Timeline(std::filesystem::path file, uint64_t start, bool isEmulated);

  // The recording must last for as long as its records are added.
  void beginProcess(const Recording& recording);
  void add(const trace::CallRecord& call);
  void add(const Recording::Work& work);
  void finish();

 private:
  // One line of the picture. A viewer drops an event that overlaps another on its line.
  struct Track {
    bool tryToPlace(const trace::Activity& activity);

    int id;
    std::map<uint64_t, uint64_t> recent;  // ends by beginnings
  };
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  int trackFor(const trace::Activity& activity);
  const std::string& quotedName(std::string_view name);
  // It leaves the event open for more fields.
  void beginEvent(char phase, std::string_view quotedName, int track, uint64_t time);
  void addMetadata(int track, std::string_view kind, std::string_view quotedName, int sortIndex);
  void flush();

  const std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> file_;
  const uint64_t start_;
  const bool isEmulated_;
  fmt::memory_buffer text_;
  bool hasEvents_ = false;
  uint64_t arrows_ = 0;
  int processes_ = 0;
  int lastTrack_ = 1 << 22;  // above every thread's number

  const Recording* recording_ = nullptr;
  std::map<std::pair<uint8_t, uint16_t>, std::vector<Track>> tracks_;  // by GPU and queue
  std::set<int> threads_;
  std::map<std::string, std::string, std::less<>> quotedNames_;
};

}  // namespace hipshot::tools::tracing
