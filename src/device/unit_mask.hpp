#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hipshot::device {

class Device;

// Some of a GPU's multiprocessors, one bit for each of those that its properties count.
class UnitMask {
 public:
  // Bits beyond the GPU's last are dropped. A mask that names no unit stands for all of them.
  explicit UnitMask(Device& device, std::span<const uint32_t> wanted = {});

  std::span<const uint32_t> words() const { return words_; }
  // One bit for each compute unit. From gfx10 on, a multiprocessor is a pair of those.
  std::vector<uint32_t> forDriver() const;

 private:
  uint32_t units_;
  uint32_t computeUnitsEach_;
  std::vector<uint32_t> words_;
};

}  // namespace hipshot::device
