#include "channel/copy_engines.hpp"

#include <bit>
#include <mutex>

namespace hipshot::channel {

class CopyEngines {
 public:
  explicit CopyEngines(device::Device& device) : device_(device) {}

  EngineCopy tryToStart(const work::Copy& copy, const EngineCopy::Signals& signals,
                        const Timeline& client) {
    const size_t bytes = copy.extent.bytes();
    const size_t ringBytes = kRingBytesPerCopy + signals.dependencies.size() * kRingBytesPerWait +
                             bytes / kBytesPerCommand * kRingBytesPerCommand;
    const Path path = pathOf(copy);
    const std::scoped_lock lock(mutex_);
    const uint32_t candidates = enginesFor(path);
    for (uint32_t tried = 0; tried < kMostEngines; ++tried) {
      const uint32_t index = (path.firstEngine + tried) % kMostEngines;
      Engine& engine = engines_[index];
      if ((candidates >> index & 1) == 0 || engine.isWaitingForOtherThan(client) ||
          engine.ringBytes + ringBytes > kMostRingBytes) {
        continue;
      }
      if (hsa_amd_memory_async_copy_on_engine(
              copy.to.address, path.to, copy.from.address, path.from, bytes,
              signals.dependencies.size(),
              signals.dependencies.empty() ? nullptr : signals.dependencies.data(),
              signals.completion, static_cast<hsa_amd_sdma_engine_id_t>(1U << index),
              /*force_copy_on_sdma=*/true) == HSA_STATUS_SUCCESS) {
        return note(index, ringBytes, signals, client);
      }
    }
    return {};
  }

  void finish(const EngineCopy& copy) {
    const std::scoped_lock lock(mutex_);
    Engine& engine = engines_[copy.engine_];
    engine.ringBytes -= copy.ringBytes_;
    if (engine.waiting.serial == copy.serial_) engine.waiting = {};
    if (engine.lastSerial == copy.serial_) engine.lastCompletion = {};
  }

 private:
  static constexpr uint32_t kMostEngines = 16;
  // ROCr's ring has 1 MiB or more, and ROCr would wait for room in it. These bound what it writes.
  static constexpr size_t kMostRingBytes = size_t{896} * 1024;
  static constexpr size_t kRingBytesPerCopy = 192;
  static constexpr size_t kRingBytesPerWait = 48;
  static constexpr size_t kRingBytesPerCommand = 32;
  static constexpr size_t kBytesPerCommand = size_t{4} << 20;

  struct Path {
    hsa_agent_t to;
    hsa_agent_t from;
    size_t index;  // among the device's paths
    uint32_t firstEngine;
    bool isLocal = false;
  };

  struct Engine {
    // The latest copy that could not run at once.
    struct Waiting {
      const Timeline* client = nullptr;
      hsa_signal_t readiness{};
      uint64_t serial = 0;
    };

    bool isWaitingForOtherThan(const Timeline& client) const {
      return waiting.client != nullptr && waiting.client != &client &&
             hsa_signal_load_relaxed(waiting.readiness) != 0;
    }

    Waiting waiting;
    size_t ringBytes = 0;
    hsa_signal_t lastCompletion{};
    uint64_t lastSerial = 0;
  };

  // Uploads and downloads start at different engines, so that they overlap. ROCr uses the engines
  // of the GPU that is named as the source, so a copy with a peer names this one either way.
  Path pathOf(const work::Copy& copy) const {
    const bool isInbound = copy.to.reach == work::Reach::Local;
    const work::Region& other = isInbound ? copy.from : copy.to;
    if (other.reach == work::Reach::Local) return {device_.agent, device_.agent, 0, 1, true};
    if (other.owner >= 0) {
      const device::Device& owner = device::at(other.owner);
      const auto peer = static_cast<uint32_t>(owner.ordinal);
      return {owner.agent, device_.agent, 2 + peer, 2 + peer};
    }
    if (isInbound) return {device_.agent, device_.nearestCpu, 0, 0};
    return {device_.nearestCpu, device_.agent, 1, 1};
  }

  // ROCr tells only which of a path's engines are idle, so its answers add up. It gives a copy
  // within one GPU to the second engine, whichever is asked for.
  uint32_t enginesFor(const Path& path) {
    if (path.isLocal) return 1U << path.firstEngine;
    uint32_t idle = 0;
    if (hsa_amd_memory_copy_engine_status(path.to, path.from, &idle) == HSA_STATUS_SUCCESS) {
      enginesByPath_[path.index] |= idle;
    }
    return enginesByPath_[path.index];
  }

  EngineCopy note(uint32_t index, size_t ringBytes, const EngineCopy::Signals& signals,
                  const Timeline& client) {
    Engine& engine = engines_[index];
    EngineCopy copy;
    copy.engines_ = this;
    copy.engine_ = index;
    copy.ringBytes_ = ringBytes;
    copy.serial_ = ++engine.lastSerial;
    engine.ringBytes += ringBytes;
    // Waiting for the copy before it in the same ring holds up nothing.
    if (signals.readiness.handle != 0 && signals.readiness.handle != engine.lastCompletion.handle) {
      engine.waiting = {&client, signals.readiness, copy.serial_};
    }
    engine.lastCompletion = signals.completion;
    return copy;
  }

  device::Device& device_;
  std::mutex mutex_;
  std::array<Engine, kMostEngines> engines_;
  std::array<uint32_t, 2 + device::Device::kMaxDevices> enginesByPath_{};  // a bit for each
};

EngineCopy EngineCopy::tryToStart(const work::Copy& copy, const Signals& signals,
                                  const Timeline& client) noexcept {
  try {
    return device::stateOf<CopyEngines>(*copy.device).tryToStart(copy, signals, client);
  } catch (const std::exception&) {
    return {};
  }
}

EngineCopy& EngineCopy::operator=(EngineCopy&& other) noexcept {
  std::swap(engines_, other.engines_);
  std::swap(engine_, other.engine_);
  std::swap(ringBytes_, other.ringBytes_);
  std::swap(serial_, other.serial_);
  return *this;
}

EngineCopy::~EngineCopy() {
  if (engines_ != nullptr) engines_->finish(*this);
}

}  // namespace hipshot::channel
