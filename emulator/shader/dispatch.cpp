// Starts workgroups and shares the one host thread among their waves.
#include "dispatch.hpp"

#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "code.hpp"
#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

constexpr U32 kLdsSize = 64 * 1024;
constexpr U32 kMaxWavesPerWorkgroup = 32;
// Instructions that a wave may execute before the next one has its turn.
constexpr U64 kQuantum = 1024;

using Extent = std::array<U32, 3>;

constexpr U64 divideUp(U64 value, U64 unit) { return (value + unit - 1) / unit; }

// amd_kernel_code_t has the same fields at the same places.
struct KernelDescriptor {
  std::array<U32, 4> sizes;
  I64 entryOffset;
  std::array<U32, 6> unused;
  U32 resources1;
  U32 resources2;
  U16 properties;
  U16 preload;
  U32 reserved;
};
static_assert(sizeof(KernelDescriptor) == 64);

// Storage for a resident workgroup. Its pages are touched only as kernels use them.
struct Workgroup {
  std::vector<std::unique_ptr<Wave>> waves;  // the first waveCount are in use
  U32 waveCount = 0;
  std::unique_ptr<std::byte[]> lds = std::make_unique_for_overwrite<std::byte[]>(kLdsSize);
  std::unique_ptr<std::byte[]> scratch;
  U64 scratchSize = 0;

  void reserve(U32 count, U64 scratchPerWave) {
    waveCount = count;
    while (waves.size() < count) waves.push_back(std::make_unique_for_overwrite<Wave>());
    if (scratchSize < count * scratchPerWave) {
      scratchSize = count * scratchPerWave;
      scratch = std::make_unique_for_overwrite<std::byte[]>(scratchSize);
    }
  }
};

// Each wave's v0, which packs the work-item's x, y and z into 10 bits each.
class WorkItemIds {
 public:
  // `dimensions` is how many of the three the kernel asks for.
  const Lanes* of(const Extent& size, U32 dimensions, U32 waveSize) {
    if (size != size_ || dimensions != dimensions_ || waveSize != waveSize_) {
      waveSize_ = waveSize;
      size_ = size;
      dimensions_ = dimensions;
      for (U32 item = 0; item < size[0] * size[1] * size[2]; ++item) {
        const U32 row = item / size[0];
        const U32 packed = item % size[0] | row % size[1] << 10 | row / size[1] << 20;
        ids_[item / waveSize][item % waveSize] = field(packed, 0, dimensions * 10);
      }
    }
    return ids_.data();
  }

 private:
  std::array<Lanes, kMaxWavesPerWorkgroup> ids_{};
  Extent size_{};
  U32 dimensions_ = 0;
  U32 waveSize_ = 0;
};

// The program that the emulator lives in may have told the host to flush subnormals, or to trap.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatEnvironment() { _mm_setcsr(saved_); }

 private:
  U32 saved_ = _mm_getcsr();
};

}  // namespace

struct Cores::State {
  Machine& machine;
  const Processor processor;
  // For waves of 32 and of 64. A launch keeps the code that it started with.
  std::array<std::shared_ptr<Code>, 2> code;
  std::atomic<bool> codeIsStale = false;
  std::vector<std::unique_ptr<Workgroup>> idle;
  GridBarriers gridBarriers;
  U64 instructionCount = 0;
};

Cores::Cores(Machine& machine, Processor processor) : state_(new State{machine, processor}) {}
Cores::~Cores() = default;
void Cores::invalidateCode() { state_->codeIsStale = true; }
uint64_t Cores::instructionCount() const { return state_->instructionCount; }

// Resident workgroups take turns, in rounds. One is resident at first, which keeps a short kernel
// in the host's cache. A round in which none ends doubles their number, up to what the GPU would
// hold, because they may be waiting for those that have not started.
class Dispatch::Scheduler {
 public:
  explicit Scheduler(Cores::State& cores) : cores_(cores), memory_(cores.machine) {}

  void start(const Launch& launch) {
    launch_ = launch;
    entry_ = nullptr;
    resident_.clear();
    nextId_ = {};
    turn_ = 0;
    wanted_ = 1;
    round_ = {.anyEnded = true, .anyBusy = true};
  }

  Progress run(U64 budget) {
    const DefaultFloatEnvironment environment;
    memory_.forget();
    current_ = nullptr;
    try {
      if (entry_ == nullptr) prepare();
      return advance(budget);
    } catch (const Fault& fault) {
      fault_ = fault;
      if (current_ != nullptr) fault_.offset = static_cast<I64>(current_->address - kernelAddress_);
      return Progress::kFaulted;
    }
  }

  const Fault& fault() const { return fault_; }

 private:
  struct Round {
    bool anyEnded = false;
    bool anyBusy = false;  // a wave used up its quantum
  };

  void prepare() {
    std::memcpy(&kernel_, memory_.readable(launch_.descriptor, sizeof kernel_), sizeof kernel_);
    kernelAddress_ = launch_.descriptor + kernel_.entryOffset;
    waveSize_ = isRdna(cores_.processor) ? waveSizeOf(kernel_.properties) : kLanes;
    if (cores_.codeIsStale && cores_.codeIsStale.exchange(false)) cores_.code = {};
    std::shared_ptr<Code>& code = cores_.code[waveSize_ / kLanes];
    if (!code) code = std::make_shared<Code>(Target{cores_.processor, waveSize_});
    if (code_ != code) code_ = code;

    U32 count = 0;
    const auto provide = [&](U32 property, const auto& value) {
      if (field(kernel_.properties, property) == 0) return;
      std::memcpy(&userScalars_[count], &value, sizeof value);
      count += sizeof value / 4;
    };
    // Each wave has scratch of its own, so all bases and offsets into it are zero.
    constexpr std::array<U32, 4> kScratchDescriptor{0, 1U << 31, ~0U, 1U << 23};
    provide(0, kScratchDescriptor);
    provide(1, launch_.packet);
    provide(2, launch_.queue);
    provide(3, launch_.kernarg);
    provide(4, launch_.dispatchId);
    provide(5, U64{0});
    provide(6, launch_.privateSegmentSize);

    // Preloading arguments skips the 256-byte prologue that would otherwise load them.
    const U64 preloaded = std::min<U64>(field(kernel_.preload, 0, 7), userScalars_.size() - count);
    if (preloaded != 0) {
      const U64 first = launch_.kernarg + U64{4} * field(kernel_.preload, 7, 9);
      std::memcpy(&userScalars_[count], memory_.readable(first, preloaded * 4), preloaded * 4);
    }
    entry_ = code_->at(kernelAddress_ + (preloaded != 0 ? 256 : 0));
  }

  Progress advance(U64 budget) {
    const U64 start = cores_.instructionCount;
    while (!resident_.empty() || hasUnstarted()) {
      if (turn_ == resident_.size() && !startRound()) return Progress::kWaiting;
      if (cores_.instructionCount - start >= budget) return Progress::kRunning;
      if (runWorkgroup(*resident_[turn_])) {
        round_.anyEnded = true;
        std::swap(resident_[turn_], resident_.back());
        cores_.idle.push_back(std::move(resident_.back()));
        resident_.pop_back();
      } else {
        ++turn_;
      }
    }
    constexpr size_t kKeptWorkgroups = 32;
    if (cores_.idle.size() > kKeptWorkgroups) cores_.idle.resize(kKeptWorkgroups);
    return Progress::kDone;
  }

  bool hasUnstarted() const { return U64{nextId_[2]} * launch_.workgroup[2] < launch_.grid[2]; }

  // A division by a constant is a shift.
  U32 wavesFor(U32 items) const {
    return waveSize_ == kLanes ? divideUp(items, kLanes) : divideUp(items, kLanes / 2);
  }

  // A workgroup's waves are dealt to the four SIMDs of a compute unit on gfx9. On RDNA, they go to
  // the four of a workgroup processor, or to one unit's two if the kernel asks for that. A shader
  // array there has two processors.
  U32 hardwareIdOf(U32 unit, U32 wave) const {
    if (!isRdna(cores_.processor)) return wave / 4 | wave % 4 << 4 | unit << 8;
    const bool spansProcessor = field(kernel_.resources1, 29) != 0;
    const U32 slot = spansProcessor ? wave / 4 : wave / 2;
    const U32 simd = spansProcessor ? wave % 4 : wave % 2 * 2 + unit % 2;
    return slot | simd << 8 | unit / 2 % 2 << 10 | unit / 4 << 16;
  }

  // False if the last round only waited, and no workgroup could join.
  bool startRound() {
    const Round last = std::exchange(round_, {});
    turn_ = 0;
    if (!last.anyEnded) {
      const auto [x, y, z] = launch_.workgroup;
      const U64 most = U64{computeUnits_} * kWavesPerComputeUnit / wavesFor(x * y * z);
      wanted_ = std::min(wanted_ * 2, most);
    }
    const size_t before = resident_.size();
    while (resident_.size() < wanted_ && hasUnstarted()) startWorkgroup();
    return last.anyBusy || last.anyEnded || resident_.size() > before;
  }

  void startWorkgroup() {
    const Extent id = nextId_;
    Extent size;
    for (U32 axis = 0; axis < 3; ++axis) {
      const U32 full = launch_.workgroup[axis];
      size[axis] = std::min(full, launch_.grid[axis] - id[axis] * full);
    }
    for (U32 axis = 0; axis < 3; ++axis) {
      if (U64{++nextId_[axis]} * launch_.workgroup[axis] < launch_.grid[axis] || axis == 2) break;
      nextId_[axis] = 0;
    }

    if (cores_.idle.empty()) cores_.idle.push_back(std::make_unique<Workgroup>());
    Workgroup& group = *resident_.emplace_back(std::move(cores_.idle.back()));
    cores_.idle.pop_back();

    // The hardware allots LDS in units of 512 bytes, and scratch in units of 16 per lane. An odd
    // number of cache lines between the lanes' stacks spreads them over the host's cache.
    const U64 ldsSize = std::min<U64>(divideUp(launch_.groupSegmentSize, 512) * 512, kLdsSize);
    const U64 stackSize = divideUp(launch_.privateSegmentSize, 16) * 16;
    const U64 stride = stackSize == 0 ? 0 : (divideUp(stackSize, 64) | 1) * 64;
    const U32 items = size[0] * size[1] * size[2];
    group.reserve(wavesFor(items), stride * waveSize_);
    const Lanes* ids = ids_.of(size, std::min(field(kernel_.resources2, 11, 2) + 1, 3U), waveSize_);
    const U32 unit = nextUnit_;
    if (++nextUnit_ == computeUnits_) nextUnit_ = 0;

    for (U32 index = 0; index < group.waveCount; ++index) {
      Wave& wave = *group.waves[index];
      wave.pc = entry_;
      wave.state = Wave::State::kReady;
      wave.size = waveSize_;
      wave.allLanes = kAllLanes >> (kLanes - waveSize_);
      wave.mode = field(kernel_.resources1, 12, 8) | field(kernel_.resources1, 21) << 8 |
                  field(kernel_.resources1, 23) << 9;
      wave.hardwareId = hardwareIdOf(unit, index);
      wave.code = code_.get();
      wave.memory = &memory_;
      wave.gridBarriers = &cores_.gridBarriers;
      wave.releasesOnArrival.reset();
      wave.polls.noteProgress();
      wave.lds = {kLdsAperture, ldsSize, group.lds.get()};
      wave.scratch = {kScratchAperture, stackSize,
                      group.scratch.get() + stride * waveSize_ * index};
      wave.scratchStride = stride;
      wave.vectors[0] = ids[index];
      wave.setScalar(kExec, kAllLanes >> (kLanes - std::min(waveSize_, items - index * waveSize_)));

      wave.setScalar(0, userScalars_);
      U32* system = &wave.scalars[field(kernel_.resources2, 1, 5)];
      for (U32 axis = 0; axis < 3; ++axis) {
        if (field(kernel_.resources2, 7 + axis) != 0) *system++ = id[axis];
      }
      if (field(kernel_.resources2, 10) != 0) *system++ = U32{index == 0} << 31 | group.waveCount;
      *system = 0;  // the wave's offset into scratch
    }
  }

  // One turn. True if the workgroup has ended.
  bool runWorkgroup(Workgroup& group) {
    const U64 limit = cores_.instructionCount + kQuantum * group.waveCount;
    while (true) {
      U32 ended = 0;
      U32 atBarrier = 0;
      for (U32 index = 0; index < group.waveCount; ++index) {
        Wave& wave = *group.waves[index];
        if (wave.state == Wave::State::kAsleep) wave.state = Wave::State::kReady;
        if (wave.state == Wave::State::kReady) runWave(wave);
        ended += wave.state == Wave::State::kEnded;
        atBarrier += wave.state == Wave::State::kAtBarrier;
      }
      if (ended == group.waveCount) return true;
      if (ended + atBarrier < group.waveCount) return false;

      for (U32 index = 0; index < group.waveCount; ++index) {
        Wave& wave = *group.waves[index];
        if (wave.state == Wave::State::kAtBarrier) wave.state = Wave::State::kReady;
      }
      if (cores_.instructionCount >= limit) {
        round_.anyBusy = true;
        return false;
      }
    }
  }

  void runWave(Wave& wave) {
    U64 executed = 0;
    do {
      Instruction& instruction = *wave.pc;
      current_ = &instruction;
      if (instruction.execute == nullptr) [[unlikely]]
        code_->decode(instruction, memory_);
      wave.pc = instruction.next;
      instruction.execute(wave, instruction);
    } while (++executed < kQuantum && wave.state == Wave::State::kReady);
    cores_.instructionCount += executed;
    round_.anyBusy |= wave.state == Wave::State::kReady;
  }

  Cores::State& cores_;
  const U32 computeUnits_ = computeUnitsOf(cores_.processor);
  AddressSpace memory_;
  WorkItemIds ids_;
  Fault fault_;

  Launch launch_;
  KernelDescriptor kernel_{};
  std::array<U32, 16> userScalars_{};
  std::shared_ptr<Code> code_;
  U32 waveSize_ = kLanes;
  U64 kernelAddress_ = 0;
  Instruction* entry_ = nullptr;  // null until the descriptor has been read
  const Instruction* current_ = nullptr;

  std::vector<std::unique_ptr<Workgroup>> resident_;
  Extent nextId_{};
  U32 nextUnit_ = 0;
  size_t turn_ = 0;
  U64 wanted_ = 1;
  Round round_;
};

Dispatch::Dispatch(Cores& cores) : scheduler_(std::make_unique<Scheduler>(*cores.state_)) {}
Dispatch::~Dispatch() = default;
void Dispatch::start(const Launch& launch) { scheduler_->start(launch); }
Progress Dispatch::run(uint64_t budget) { return scheduler_->run(budget); }
const Fault& Dispatch::fault() const { return scheduler_->fault(); }

}  // namespace hipshot::emulator::shader
