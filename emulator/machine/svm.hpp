// Shared virtual memory (SVM): pages of the process that GPUs use at the host's own addresses.
#pragma once

#include <linux/kfd_ioctl.h>

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "options.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

// The attributes that the driver keeps for ranges of whole pages. The pages never move.
//
// Threading: any thread may call it, with or without the scheduler's lock.
class SvmRanges {
 public:
  using Attributes = std::span<kfd_ioctl_svm_attribute>;

  explicit SvmRanges(unsigned gpus) : gpus_(gpus) {}

  // With XNACK a GPU retries after a fault, so it reaches all of the process's own memory.
  bool hasXnack() const;
  void setXnack(bool isOn);

  // These throw std::system_error.
  void set(uint64_t address, uint64_t size, Attributes attributes);
  // Answers with what holds for every page.
  void get(uint64_t address, uint64_t size, Attributes attributes) const;

  // The pages have been unmapped, or their addresses given to a buffer of the driver's.
  void forget(uint64_t address, uint64_t size);

  // The run of pages around `address` that a GPU can use, or an empty range.
  shader::MappedRange reachableBy(unsigned gpu, uint64_t address);

 private:
  struct State {
    uint32_t preferredLocation = KFD_IOCTL_SVM_LOCATION_UNDEFINED;
    uint32_t prefetchLocation = KFD_IOCTL_SVM_LOCATION_UNDEFINED;
    uint32_t flags = KFD_IOCTL_SVM_FLAG_HOST_ACCESS | KFD_IOCTL_SVM_FLAG_COHERENT;
    uint32_t granularity = 9;
    std::array<uint32_t, kMaxGpus> access{};  // an attribute's type; zero until one is set

    bool operator==(const State&) const = default;
  };
  using Runs = std::map<uint64_t, State>;

  unsigned gpuWithId(uint32_t id) const;
  void apply(const kfd_ioctl_svm_attribute& attribute, State& state) const;
  uint32_t accessOf(const State& state, unsigned gpu) const;
  uint32_t read(const kfd_ioctl_svm_attribute& question, const State& state) const;
  template <class Edit>
  void change(uint64_t address, uint64_t size, Edit edit);

  const unsigned gpus_;
  mutable std::mutex mutex_;
  bool hasXnack_ = false;
  // By first address. Each lasts until the next, which differs from it.
  Runs runs_ = {{0, {}}};
};

}  // namespace hipshot::emulator
