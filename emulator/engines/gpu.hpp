// One emulated GPU: the state that its queues share.
#pragma once

#include <bitset>
#include <cstdint>
#include <memory>

#include "counters.h"
#include "engines/defects.hpp"
#include "machine/clock.hpp"
#include "machine/events.hpp"
#include "machine/kernels.hpp"
#include "machine/memory.hpp"
#include "machine/product.hpp"
#include "options.hpp"
#include "shader/dispatch.hpp"
#include "strict/checker.hpp"

namespace hipshot::emulator {

inline constexpr size_t kDoorbellsPerGpu = 1024;

// What the queues tell the scheduler in one round of turns, so that it knows how long to sleep.
struct Round {
  uint64_t earliestDue = UINT64_MAX;  // of the work that a slow GPU is holding back
  bool kernelCalledHost = false;
};

// What all the GPUs of a process share.
struct System {
  const Options options;
  Events events;
  SvmRanges svm{options.gpus};
  HipshotEmulatorCounters counters{};  // guarded by the scheduler's lock
  Round round;                         // only for the scheduler's thread
  const std::unique_ptr<strict::Checker> checker =
      options.strict ? std::make_unique<strict::Checker>() : nullptr;
};

// Threading: guarded by the scheduler's lock.
struct Gpu final : shader::Machine {
  Gpu(unsigned index, System& system, MemoryFile& file)
      : index(index),
        system(system),
        product(productOf(system.options.profile)),
        doorbells(file.allocate(kDoorbellsPerGpu * sizeof(uint64_t))) {
    if (system.checker) observer = &system.checker->accesses;
  }

  uint32_t id() const { return kFirstGpuId + index; }

  // Code memory may have been rewritten.
  void invalidateCode() {
    kernels.clear();
    cores.invalidateCode();
  }

  void unmap(uint64_t address) {
    const MappedRange range = memory.unmap(address);
    if (kernels.hasKernelIn(range)) invalidateCode();
    if (system.checker) system.checker->accesses.forget(range);
  }

  MappedRange translate(uint64_t address) override {
    if (defects.areAny()) defects.noteKernelAccess(address);
    return memory.find(address);
  }
  uint64_t clock() override { return nanosecondsNow() / kNanosecondsPerTick; }
  void interrupt(uint32_t partialEventId) override {
    system.round.kernelCalledHost = true;
    system.events.fireByLowByte(partialEventId);
  }

  const unsigned index;
  System& system;
  const Product product;
  const std::shared_ptr<Buffer> doorbells;
  std::bitset<kDoorbellsPerGpu> doorbellsInUse;
  uint64_t vramInUse = 0;
  Defects defects{system.options, clock()};
  AddressSpace memory{system.svm, index};
  KernelCache kernels{memory, system.options};
  shader::Cores cores{*this, product.processor};
};

}  // namespace hipshot::emulator
