// The shader cores as the command processor sees them: start a kernel, then run it in time slices.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace hipshot::emulator::shader {

// Flat addresses in these two 4 GiB windows reach LDS and the work-item's private memory.
inline constexpr uint64_t kLdsAperture = uint64_t{1} << 48;
inline constexpr uint64_t kScratchAperture = uint64_t{2} << 48;

enum class Processor { kGfx90a, kGfx942, kGfx1100 };

constexpr bool isRdna(Processor processor) { return processor >= Processor::kGfx1100; }

// The size of the GPU. Runtimes size cooperative grids and hostcall buffers by it, so a launch must
// be able to have this many waves resident, and no more. ROCr sizes its copy grids, scratch and
// save areas by it too, so a small GPU is cheap to emulate. The waves can be of either size.
constexpr uint32_t computeUnitsOf(Processor processor) { return isRdna(processor) ? 8 : 4; }
inline constexpr uint32_t kWavesPerComputeUnit = 32;

// The lanes of a kernel's waves, by the code properties in its descriptor.
constexpr uint32_t waveSizeOf(uint16_t properties) { return (properties >> 10 & 1) != 0 ? 32 : 64; }

// GPU addresses [address, address + size), which the host reaches at `host`.
struct MappedRange {
  uint64_t address = 0;
  uint64_t size = 0;
  std::byte* host = nullptr;
};

// An atomic store is a plain one in machine code, and a volatile load an atomic one. An atomic
// operation that returns the old value is both an atomic read and an atomic write. What a
// nontemporal read amounts to depends on the memory. A scalar read is plain, but has its own cache.
enum class Access { kRead, kWrite, kAtomicRead, kAtomicWrite, kNontemporalRead, kScalarRead };

// Is told what waves do to global memory, before they do it.
class Observer {
 public:
  virtual void observe(uint64_t address, uint64_t size, Access access) = 0;
  virtual void observeSystemRelease() = 0;

 protected:
  ~Observer() = default;
};

// The GPU around the cores. Called only from inside Dispatch::run.
class Machine {
 public:
  virtual ~Machine() = default;

  // The whole range that contains `address`, or an empty one. The cores keep using the answer until
  // that call of Dispatch::run returns, and no longer.
  virtual MappedRange translate(uint64_t address) = 0;
  // Ticks of 100 MHz, which is also the cores' own clock rate.
  virtual uint64_t clock() = 0;
  // A wave sent an interrupt, having written a signal's mailbox. Device code keeps only the low
  // bits of the event id (as few as 8), so the mailboxes say which event is meant.
  virtual void interrupt(uint32_t partialEventId) = 0;

  Observer* observer = nullptr;
};

// One kernel launch, whatever packet format it came in. All addresses are the GPU's.
struct Launch {
  uint64_t descriptor = 0;  // a kernel descriptor or an amd_kernel_code_t
  uint64_t kernarg = 0;
  std::array<uint32_t, 3> grid{1, 1, 1};       // in work-items, none zero
  std::array<uint32_t, 3> workgroup{1, 1, 1};  // none zero, at most 1024 in all
  uint32_t privateSegmentSize = 0;  // the cores bring their own scratch memory of this size
  uint32_t groupSegmentSize = 0;
  uint64_t packet = 0;  // a base dispatch packet that stays readable until the launch ends
  uint64_t queue = 0;   // the amd_queue_t
  uint64_t dispatchId = 0;
};

struct Fault {
  enum class Kind {
    kIllegalInstruction,  // not decodable, or not implemented
    kMemory,              // `address` is not mapped; the descriptor and the code count too
    kAperture,            // `address` is outside the launch's LDS or private memory
    kTrap,                // s_trap: abort() or a failed assert
  };

  Kind kind = Kind::kIllegalInstruction;
  int64_t offset = 0;  // of the instruction, from the kernel's entry; a callee may lie before it
  uint64_t address = 0;
  bool write = false;
  std::string message;  // names neither the kernel nor the offset
};

enum class Progress {
  kRunning,  // the budget is spent
  kWaiting,  // returned early: every wave sleeps, polls, reads the clock or waits for one that does
  kDone,
  kFaulted,
};

// One GPU's cores: decoded code, and register files that launches reuse.
//
// Threading: one thread uses the cores and their dispatches; any thread may call invalidateCode.
// Lifetime:  the machine outlives the cores, and the cores outlive their dispatches.
class Cores {
 public:
  // Cheap: LLVM is set up for the first instruction.
  explicit Cores(Machine& machine, Processor processor = Processor::kGfx90a);
  ~Cores();

  // Code memory may have been rewritten: launches that start from now on decode afresh.
  void invalidateCode();
  // Wave instructions executed so far.
  uint64_t instructionCount() const;

  struct State;

 private:
  friend class Dispatch;
  std::unique_ptr<State> state_;
};

// Runs one launch at a time. Keep one per queue and start it again: that allocates nothing.
class Dispatch {
 public:
  explicit Dispatch(Cores& cores);
  ~Dispatch();

  // Abandons any unfinished launch. Touches no GPU memory.
  void start(const Launch& launch);
  // Executes about `budget` wave instructions.
  Progress run(uint64_t budget);
  // Valid once run has returned kFaulted.
  const Fault& fault() const;

 private:
  class Scheduler;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace hipshot::emulator::shader
