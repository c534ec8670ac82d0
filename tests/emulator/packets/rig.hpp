// Just enough on top of ROCr to put hand-made packets into a queue.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "emulator/counters.h"

#define REQUIRE_HSA(call) REQUIRE((call) == HSA_STATUS_SUCCESS)

namespace rig {

// Written by byte offset, so that the tests share no layout with the emulator.
struct Packet {
  template <class T>
  Packet with(size_t offset, T value) const {
    Packet changed = *this;
    memcpy(&changed.bytes[offset], static_cast<const void*>(&value), sizeof value);
    return changed;
  }

  Packet signalling(hsa_signal_t signal) const { return with(56, signal); }

  std::array<uint8_t, 64> bytes{};
};

enum class Format { Base, Ext3, Ext4 };

inline HipshotEmulatorCounters counters() {
  HipshotEmulatorCounters counters;
  reinterpret_cast<decltype(&hipshotEmulatorCounters)>(
      dlsym(RTLD_DEFAULT, "hipshotEmulatorCounters"))(&counters);
  return counters;
}

template <class Predicate>
bool eventually(Predicate holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!holds() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return holds();
}

// Sleeps in the driver, so that it also tests interrupts.
inline bool completes(hsa_signal_t signal) {
  constexpr uint64_t kTwentySeconds = 20'000'000'000;
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, kTwentySeconds,
                                   HSA_WAIT_STATE_BLOCKED) == 0;
}

inline bool staysPending(hsa_signal_t signal) {
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return hsa_signal_load_scacquire(signal) != 0;
}

inline uint32_t* slotOf(hsa_queue_t* queue, uint64_t index) {
  return static_cast<uint32_t*>(queue->base_address) + index % queue->size * 16;
}

inline void publish(hsa_queue_t* queue, uint64_t index, const Packet& packet) {
  uint32_t first;
  memcpy(&first, packet.bytes.data(), 4);
  memcpy(slotOf(queue, index) + 1, &packet.bytes[4], 60);
  std::atomic_ref(*slotOf(queue, index)).store(first, std::memory_order_release);
}

class Queue {
 public:
  static constexpr uint32_t kSlots = 64;

  explicit Queue(hsa_agent_t gpu, hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI) {
    const auto onError = [](hsa_status_t status, hsa_queue_t*, void* self) {
      static_cast<Queue*>(self)->error_ = status;
    };
    REQUIRE_HSA(hsa_queue_create(gpu, kSlots, type, onError, this, 0, 0, &queue_));
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { hsa_queue_destroy(queue_); }

  hsa_queue_t* get() const { return queue_; }

  uint64_t reserve() {
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    REQUIRE(
        eventually([&] { return index - hsa_queue_load_read_index_scacquire(queue_) < kSlots; }));
    return index;
  }

  uint32_t* slot(uint64_t index) const { return slotOf(queue_, index); }
  void publish(uint64_t index, const Packet& packet) const { rig::publish(queue_, index, packet); }

  void ring(uint64_t index) {
    hsa_signal_store_screlease(queue_->doorbell_signal, static_cast<int64_t>(index));
  }

  void submit(const Packet& packet) {
    const uint64_t index = reserve();
    publish(index, packet);
    ring(index);
  }

  hsa_status_t awaitError() {
    eventually([&] { return error_ != HSA_STATUS_SUCCESS; });
    return error_;
  }

 private:
  hsa_queue_t* queue_ = nullptr;
  std::atomic<hsa_status_t> error_ = HSA_STATUS_SUCCESS;
};

// A running ROCr with the test kernels loaded on each GPU. Shutting it down frees everything.
class Rig {
 public:
  Rig() {
    REQUIRE_HSA(hsa_init());
    REQUIRE_HSA(hsa_iterate_agents(collect<hsa_agent_t>, &agents_));
    REQUIRE(agents_.size() >= 2);
    std::array<char, 64> processor{};
    REQUIRE_HSA(hsa_agent_get_info(gpu(), HSA_AGENT_INFO_NAME, processor.data()));
    const std::string kernels = KERNELS_FOLDER + std::string(processor.data()) + ".hsaco";
    const int file = open(kernels.c_str(), O_RDONLY);
    REQUIRE_HSA(hsa_code_object_reader_create_from_file(file, &reader_));
    REQUIRE_HSA(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                          nullptr, &executable_));
    for (unsigned index = 0; index + 1 < agents_.size(); ++index) {
      REQUIRE_HSA(
          hsa_executable_load_agent_code_object(executable_, gpu(index), reader_, "", nullptr));
    }
    REQUIRE_HSA(hsa_executable_freeze(executable_, ""));
    close(file);
    launchDescriptor_ = shared<uint8_t>(64);
    launchDescriptor_[0] = 1;
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() {
    for (const hsa_signal_t signal : signals_) hsa_signal_destroy(signal);
    hsa_executable_destroy(executable_);
    hsa_code_object_reader_destroy(reader_);
    hsa_shut_down();
  }

  hsa_agent_t cpu() const { return agents_[0]; }
  hsa_agent_t gpu(unsigned index = 0) const { return agents_.at(index + 1); }

  hsa_signal_t signal(int64_t value = 1) {
    REQUIRE_HSA(hsa_signal_create(value, 0, nullptr, &signals_.emplace_back()));
    return signals_.back();
  }

  static std::vector<hsa_amd_memory_pool_t> poolsOf(hsa_agent_t agent) {
    std::vector<hsa_amd_memory_pool_t> pools;
    REQUIRE_HSA(hsa_amd_agent_iterate_memory_pools(agent, collect<hsa_amd_memory_pool_t>, &pools));
    return pools;
  }

  static hsa_amd_memory_pool_t firstPool(hsa_agent_t agent) { return poolsOf(agent).at(0); }

  template <class T>
  static T* allocate(hsa_agent_t owner, size_t count) {
    return allocate<T>(firstPool(owner), count);
  }

  template <class T>
  static T* allocate(hsa_amd_memory_pool_t pool, size_t count) {
    void* memory = nullptr;
    REQUIRE_HSA(hsa_amd_memory_pool_allocate(pool, count * sizeof(T), 0, &memory));
    return static_cast<T*>(memset(memory, 0, count * sizeof(T)));
  }

  // Zeroed host memory that every GPU reaches.
  template <class T>
  T* shared(size_t count = 1) {
    return share(allocate<T>(cpu(), count));
  }

  // The same, but not coherent.
  template <class T>
  T* coarseShared(size_t count) {
    return share(allocate<T>(poolsOf(cpu()).back(), count));
  }

  // One work-item of a kernel, ordered and with agent fences. All of them take a pointer and a
  // word.
  Packet dispatch(Format format, const std::string& kernel, void* pointer, uint32_t word,
                  unsigned onGpu = 0) {
    const hsa_agent_t agent = gpu(onGpu);
    hsa_executable_symbol_t symbol;
    REQUIRE_HSA(
        hsa_executable_get_symbol_by_name(executable_, (kernel + ".kd").c_str(), &agent, &symbol));
    uint64_t descriptor = 0;
    uint32_t scratch = 0;
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &descriptor);
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                                   &scratch);
    auto* arguments = shared<uint64_t>(64);
    arguments[0] = reinterpret_cast<uint64_t>(pointer);
    arguments[1] = word;

    const Packet common = Packet{}
                              .with(4, std::array<uint16_t, 3>{1, 1, 1})
                              .with(12, 1)
                              .with(24, scratch)
                              .with(32, descriptor)
                              .with(40, arguments);
    if (format == Format::Base) return common.with(0, 0x00030B02).with(16, 1).with(20, 1);
    const Packet ext = common.with(16, 0x00010001).with(20, 0x00010101);
    if (format == Format::Ext3) return ext.with(0, 0x03030B00);
    return ext.with(0, 0x03040B00).with(48, launchDescriptor_);
  }

  // Lets every GPU reach it.
  template <class T>
  T* share(T* memory) {
    REQUIRE_HSA(hsa_amd_agents_allow_access(agents_.size() - 1, &agents_[1], nullptr, memory));
    return memory;
  }

 private:
  template <class T>
  static hsa_status_t collect(T item, void* items) {
    static_cast<std::vector<T>*>(items)->push_back(item);
    return HSA_STATUS_SUCCESS;
  }

  std::vector<hsa_agent_t> agents_;  // the CPU, then the GPUs
  std::vector<hsa_signal_t> signals_;
  hsa_code_object_reader_t reader_{};
  hsa_executable_t executable_{};
  uint8_t* launchDescriptor_ = nullptr;
};

}  // namespace rig
