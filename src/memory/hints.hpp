// What a program has said about the pages of an allocation, kept to be reported without a call to
// the driver. svm.hpp passes it on to there.

#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "base/hip.hpp"
#include "device/device_set.hpp"

namespace hipshot::memory {

struct Hints {
  bool isReadMostly = false;
  bool isCoarseGrained = false;
  bool isAccessedByCpu = false;
  device::DeviceSet accessingGpus;
  int preferredLocation = hipInvalidDeviceId;
  int lastPrefetchLocation = hipInvalidDeviceId;
};

// Ranges are not empty, and grow to whole pages. Any thread may call it.
class HintMap {
 public:
  void change(size_t offset, size_t bytes, const std::function<void(Hints&)>& edit);
  // What holds for every page of the range.
  Hints commonTo(size_t offset, size_t bytes) const;

 private:
  std::map<size_t, Hints> runs_;  // by first page; each lasts until the next
};

}  // namespace hipshot::memory
