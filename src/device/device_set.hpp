// Sets of this process's GPUs, each held in one word.

#pragma once

#include <atomic>
#include <bit>
#include <compare>
#include <cstdint>

#include "device/device.hpp"

namespace hipshot::device {

// A loop over it gives the devices, by rising ordinal.
class DeviceSet {
 public:
  struct Iterator {
    Device& operator*() const { return at(std::countr_zero(left)); }
    void operator++() { left &= left - 1; }
    bool operator==(const Iterator&) const = default;

    uint64_t left;
  };

  constexpr DeviceSet() = default;
  static constexpr DeviceSet of(int ordinal) { return DeviceSet(uint64_t{1} << ordinal); }
  static DeviceSet of(const Device& device) { return of(device.ordinal); }
  // Every GPU. There is at least one.
  static DeviceSet whole() { return DeviceSet(UINT64_MAX >> (Device::kMaxDevices - all().size())); }

  bool isEmpty() const { return bits_ == 0; }
  bool has(const Device& device) const { return !(*this & of(device)).isEmpty(); }
  Device& first() const { return *begin(); }

  DeviceSet operator|(DeviceSet other) const { return DeviceSet(bits_ | other.bits_); }
  DeviceSet operator&(DeviceSet other) const { return DeviceSet(bits_ & other.bits_); }
  DeviceSet operator-(DeviceSet other) const { return DeviceSet(bits_ & ~other.bits_); }
  DeviceSet& operator|=(DeviceSet other) { return *this = *this | other; }
  DeviceSet& operator&=(DeviceSet other) { return *this = *this & other; }
  auto operator<=>(const DeviceSet&) const = default;

  Iterator begin() const { return {bits_}; }
  static Iterator end() { return {0}; }

 private:
  friend class SharedDeviceSet;
  static_assert(Device::kMaxDevices == 64);

  constexpr explicit DeviceSet(uint64_t bits) : bits_(bits) {}

  uint64_t bits_ = 0;
};

// One that any thread may read and change.
class SharedDeviceSet {
 public:
  DeviceSet load() const { return DeviceSet(bits_); }
  bool has(const Device& device) const { return load().has(device); }

  // These return the set as it was.
  DeviceSet add(DeviceSet more) { return DeviceSet(bits_.fetch_or(more.bits_)); }
  DeviceSet remove(DeviceSet fewer) { return DeviceSet(bits_.fetch_and(~fewer.bits_)); }

 private:
  std::atomic<uint64_t> bits_ = 0;
};

}  // namespace hipshot::device
