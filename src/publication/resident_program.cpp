#include "publication/resident_program.hpp"

#include <bit>
#include <cstring>

#include "channel/condition.hpp"

namespace hipshot::publication {
namespace {

using aql::Batch;
using aql::Packet;
using script::Instruction;
using Role = Batch::Role;

// With the kernel and the barrier, the first doorbell still comes after at most 16 packets.
constexpr size_t kMostHeadPackets = 14;

struct alignas(aql::KernargSlabs::kGranule) StartArguments : script::Annex::Arguments {};

// The kernel writes to its own GPU's rings alone, and can do nothing that takes the host.
bool suitsPublisher(const channel::Program& program) {
  if (!program.pauses.hostSteps.empty() || !program.events.empty()) return false;
  size_t packets = 0;
  for (const Batch* batch = program.batches.first(); batch != nullptr; batch = batch->next()) {
    if (batch->lane.device != program.home->ordinal) return false;
    packets += batch->packets().size();
  }
  return program.pauses.branches || packets > ResidentProgram::kMostPacketsForHost;
}

// The packets that the host publishes, so that the GPU starts at once. They come before the
// kernel, which arms the signals, and so must use none.
std::span<const Packet> headOf(const channel::Program& program) {
  const Batch& first = *program.batches.first();
  const size_t plain = first.patches().empty() ? first.packets().size()
                                               : first.patches().front().word / Packet::kWords;
  return first.packets().first(std::min(plain, kMostHeadPackets));
}

// The packets of a batch with their signals in place, less those that wake the host.
std::vector<Packet> resolve(const Batch& batch, std::span<const aql::Signal> signals) {
  std::vector<Packet> packets(batch.packets().begin(), batch.packets().end());
  for (const aql::Patch patch : batch.patches()) {
    Packet& packet = packets[patch.word / Packet::kWords];
    packet.words[patch.word % Packet::kWords] = signals[patch.operand].handle().handle;
  }
  const uint64_t wake = signals[channel::Program::kWakeSignal].handle().handle;
  std::erase_if(packets, [wake](const Packet& packet) {
    return packet.words[Packet::kCompletionWord] == wake;
  });
  return packets;
}

// Turns a program's batches, given in order, into instructions.
class ScriptWriter {
 public:
  // `mostPackets` is how many one dispatch of the kernel may publish, unless they are one wave.
  ScriptWriter(size_t batchCount, int64_t* const* signalValues, size_t mostPackets)
      : signalValues_(signalValues), mostPackets_(mostPackets), places_(batchCount) {}

  void arm(uint32_t first, uint32_t count) {
    if (count != 0)
      add(Instruction::Kind::Arm, 0, static_cast<const void*>(signalValues_ + first), count);
  }

  void beginBatch(size_t position) {
    position_ = position;
    places_[position].instruction = std::ssize(script_);
    published_ = std::max(published_, places_[position].publishedBefore);
  }

  void beginWave(size_t packets) {
    if (published_ != 0 && published_ + packets > mostPackets_) yield(0);
    published_ += packets;
  }

  void publish(uint32_t lane, const void* packets, uint32_t count) {
    add(Instruction::Kind::Publish, lane, packets, count);
  }

  void branch(const channel::Branch& branch, uint32_t lane) {
    if (branch.conditional) {
      yield(lane);
      arm(branch.firstRearmed, branch.rearmedCount);
      add(Instruction::Kind::Select, 0,
          std::get<work::Conditional>(branch.conditional->operation()).condition->word(),
          std::ssize(branch.targets) - 1);
    }
    for (const int32_t distance : branch.targets) {
      const ptrdiff_t target = static_cast<ptrdiff_t>(position_) + distance;
      places_[target].publishedBefore = std::max(places_[target].publishedBefore, published_);
      add(Instruction::Kind::Jump, 0, nullptr, target);
    }
    published_ = 0;
  }

  std::vector<Instruction> finish() && {
    add(Instruction::Kind::Stop, 0, nullptr, 0);
    for (ptrdiff_t i = 0; i < std::ssize(script_); ++i) {
      Instruction& jump = script_[i];
      if (jump.kind == Instruction::Kind::Jump)
        jump.count = places_[jump.count].instruction - i - 1;
    }
    return std::move(script_);
  }

 private:
  struct Place {
    ptrdiff_t instruction = 0;
    size_t publishedBefore = 0;  // the most, by a dispatch that jumps here
  };

  void add(Instruction::Kind kind, uint32_t lane, const void* address, ptrdiff_t count) {
    script_.push_back({kind, lane, address, count});
  }

  void yield(uint32_t lane) {
    add(Instruction::Kind::Yield, lane, nullptr, 0);
    published_ = 0;
  }

  int64_t* const* signalValues_;
  const size_t mostPackets_;
  std::vector<Place> places_;  // by batch
  std::vector<Instruction> script_;
  size_t position_ = 0;
  size_t published_ = 0;  // the most since the last yield
};

}  // namespace

// A slab serves one size, so few sizes are used.
ResidentProgram::Stored::Stored(device::Device& device, std::span<const std::byte> bytes)
    : device_(&device) {
  if (bytes.empty()) return;
  const size_t room = std::min(std::bit_ceil(bytes.size()),
                               std::max(bytes.size(), aql::KernargSlabs::kUsableBytes));
  block_ = aql::KernargSlabs::Access(device.graphKernargs).allocate(room);
  std::memcpy(block_.address(), bytes.data(), bytes.size());
}

ResidentProgram::Stored::~Stored() {
  if (block_) aql::KernargSlabs::Access(device_->graphKernargs).free(block_);
}

void ResidentProgram::outdate(size_t position) {
  if (position < batches_.size()) batches_[position].isCurrent = false;
}

void ResidentProgram::outdateAll() {
  for (StoredBatch& batch : batches_) batch.isCurrent = false;
  hasSignalValues_ = false;
}

void ResidentProgram::update(const channel::Program& program, channel::Point lastLaunch) {
  publisher_ = nullptr;
  while (!retired_.empty() && retired_.front().lastUse.isReached()) retired_.pop_front();
  if (!suitsPublisher(program)) return;

  device::Device& home = *program.home;
  auto& publisher = device::stateOf<Publisher>(home);
  if (!hasSignalValues_) storeSignals(program, lastLaunch);
  storeBatches(program, lastLaunch);
  const std::vector<Instruction> script = writeScript(program);
  replace(script_, {home, as_bytes(std::span(script))}, lastLaunch);
  std::array<StartArguments, device::QueuePool::kQueues> starts{};
  for (uint32_t index = 0; index < starts.size(); ++index) {
    starts[index] = {{publisher.annexOf(index), reinterpret_cast<Instruction*>(script_.address())}};
  }
  replace(startArguments_, {home, as_bytes(std::span(starts))}, lastLaunch);
  formStarter(program, publisher);
  publisher_ = &publisher;
}

void ResidentProgram::replace(Stored& stored, Stored successor, channel::Point lastUse) {
  Retired& retired = retired_.emplace_back();
  retired = {std::exchange(stored, std::move(successor)), lastUse};
}

void ResidentProgram::storeSignals(const channel::Program& program, channel::Point lastLaunch) {
  while (signals_.size() < program.signalCount) signals_.emplace_back(0);
  std::vector<int64_t*> values(program.signalCount);
  for (size_t number = 0; number < values.size(); ++number)
    values[number] = signals_[number].word();
  replace(signalValues_, {*program.home, as_bytes(std::span(values))}, lastLaunch);
  hasSignalValues_ = true;
}

void ResidentProgram::storeBatches(const channel::Program& program, channel::Point lastLaunch) {
  laneCount_ = 1;
  size_t position = 0;
  for (const Batch* batch = program.batches.first(); batch != nullptr; batch = batch->next()) {
    if (position == batches_.size()) batches_.emplace_back();
    StoredBatch& stored = batches_[position++];
    laneCount_ = std::max<uint32_t>(laneCount_, batch->lane.index + 1);
    if (stored.isCurrent) continue;
    const std::vector<Packet> all =
        batch->role == Role::Packets ? resolve(*batch, signals_) : std::vector<Packet>();
    const std::span packets = std::span(all).subspan(position == 1 ? headOf(program).size() : 0);
    replace(stored.packets, {*program.home, as_bytes(packets)}, lastLaunch);
    stored.count = packets.size();
    stored.isCurrent = true;
  }
}

std::vector<Instruction> ResidentProgram::writeScript(const channel::Program& program) const {
  ScriptWriter writer(batches_.size(), reinterpret_cast<int64_t**>(signalValues_.address()),
                      device::QueuePool::ringPackets() / 2);
  writer.arm(0, program.signalCount);
  const auto packetsOfWave = [this](const Batch* batch, size_t position) {
    size_t packets = batches_[position].count;
    for (; !batch->endsWave; batch = batch->next()) packets += batches_[++position].count;
    return packets;
  };

  bool startsWave = true;
  size_t position = 0;
  for (const Batch* batch = program.batches.first(); batch != nullptr; batch = batch->next()) {
    writer.beginBatch(position);
    if (startsWave) writer.beginWave(packetsOfWave(batch, position));
    startsWave = batch->endsWave;
    if (const StoredBatch& stored = batches_[position++]; stored.count != 0) {
      writer.publish(batch->lane.index, stored.packets.address(), stored.count);
    } else if (batch->role == Role::Branch) {
      writer.branch((*program.pauses.branches)[batch->subject], batch->lane.index);
    }
  }
  return std::move(writer).finish();
}

void ResidentProgram::formStarter(const channel::Program& program, const Publisher& publisher) {
  const std::span<const Packet> head = headOf(program);
  Ref<Batch> batch = Batch::create(head.size() + 2, 2);
  batch->lane = {static_cast<uint8_t>(program.home->ordinal), 0};
  batch->endsWave = true;
  for (const Packet& packet : head) batch->append(packet);
  batch->append(publisher.packet(startArguments_.address()));
  batch->patchLastPacket(Packet::kKernargWord, aql::Patch::Kind::QueueKernargs,
                         sizeof(StartArguments));
  // The program's last packet has released at system scope, so this one needs no fence.
  batch->append(aql::barrier({}, signals_[channel::Program::kDoneSignal].handle()));
  batch->patchLastPacket(Packet::kCompletionWord, aql::Patch::Kind::Signal,
                         channel::Program::kDoneSignal);
  starter_ = {.home = program.home};
  starter_.batches.append(std::move(batch));
}

}  // namespace hipshot::publication
