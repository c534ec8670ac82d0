#include "publication/device_publication.hpp"

#include <bit>
#include <cstring>

#include "publication/script_writer.hpp"

namespace hipshot::publication {
namespace {

using aql::Batch;
using aql::Packet;
using channel::Commands;
using channel::LaunchesInFlight;
using script::Instruction;
using Role = Batch::Role;

// With the kernel and the barrier, the first doorbell still comes after at most 16 packets.
constexpr size_t kMostHeadPackets = 14;

// The kernel writes to its own GPU's ordinary rings alone, patches nothing, and can do nothing that
// takes the host.
bool suitsPublisher(const Commands& commands) {
  if (commands.hasHostSteps() || !commands.events.empty() || commands.namesQueues) return false;
  size_t packets = 0;
  for (const Batch* batch = commands.batches.first(); batch != nullptr; batch = batch->next()) {
    if (batch->lane.device != commands.home->ordinal || batch->role == Role::EngineCopy ||
        batch->lane.index == aql::Lane::kCooperative) {
      return false;
    }
    packets += batch->packets().size();
  }
  return commands.hasBranches() || packets > DevicePublication::kMostPacketsForHost;
}

// How many packets of the first batch the host publishes, so that the GPU starts at once. They come
// before the kernel, which arms the signals, and so must use none.
size_t headLengthOf(const Batch& first) {
  const auto signal =
      std::ranges::find(first.patches(), aql::Patch::Kind::Signal, &aql::Patch::kind);
  return std::min<size_t>(
      signal == first.patches().end() ? first.packets().size() : signal->word / Packet::kWords,
      kMostHeadPackets);
}

// The packets of a batch with their patches in place, less those that wake the host.
std::vector<Packet> resolve(const Batch& batch, std::span<const aql::Signal> signals) {
  std::vector<Packet> packets =
      batch.patchedPackets([&](uint32_t number) { return signals[number].handle().handle; });
  const uint64_t wake = signals[Commands::kWakeSignal].handle().handle;
  std::erase_if(packets, [wake](const Packet& packet) {
    return packet.words[Packet::kCompletionWord] == wake;
  });
  return packets;
}

}  // namespace

void DevicePublication::outdate(size_t position) noexcept {
  if (position < batches_.size()) batches_[position].isCurrent = false;
}

void DevicePublication::outdateAll() noexcept {
  for (StoredBatch& batch : batches_) batch.isCurrent = false;
  hasSignalValues_ = false;
}

void DevicePublication::update(const Commands& commands, LaunchesInFlight& launches) {
  isStored_ = false;
  preparedQueue_ = nullptr;
  launches.reclaim();
  if (!suitsPublisher(commands)) return;

  standIn_ = {.home = commands.home};
  device::stateOf<DevicePublisher>(*commands.home);  // so that no launch has to load its kernel
  if (!hasSignalValues_) storeSignals(commands, launches);
  storeBatches(commands, launches);
  const std::vector<Instruction> script = writeScript(commands);
  store(script_, as_bytes(std::span(script)), launches);
  isStored_ = true;
}

void DevicePublication::prepareFor(const device::Queue& queue, LaunchesInFlight& launches) {
  if (!isStored_ || &queue == preparedQueue_) return;
  preparedQueue_ = nullptr;
  standIn_ = {.home = standIn_.home};
  auto& publisher = device::stateOf<DevicePublisher>(*standIn_.home);
  if (script::Annex* annex = publisher.annexOf(queue, laneCount_)) {
    const script::Annex::Arguments start = {annex,
                                            reinterpret_cast<Instruction*>(script_.address())};
    store(startArguments_, as_bytes(std::span(&start, 1)), launches);
    standIn_.home->flushGraphKernargs();

    Ref<Batch> batch = Batch::create(head_.size() + 2, 1);
    batch->lane = {static_cast<uint8_t>(standIn_.home->ordinal), 0};
    batch->endsStage = true;
    for (const Packet& packet : head_) batch->append(packet);
    batch->append(publisher.packet(startArguments_.address()));
    // The graph's last packet has released at system scope, so this one needs no fence.
    batch->append(aql::barrier({}, signals_[Commands::kDoneSignal].handle()));
    batch->patchLastPacket(Packet::kCompletionWord, aql::Patch::Kind::Signal,
                           Commands::kDoneSignal);
    standIn_.batches.append(std::move(batch));
    preparedQueue_ = &queue;
  }
}

channel::Ticket DevicePublication::launch(const Commands& commands,
                                          const channel::LaunchRequest& request,
                                          channel::Channel& channel, LaunchesInFlight& launches) {
  // A launch that is timed needs signals of its own.
  if (!isStored_ || request.keptSignals != nullptr) return channel.launch(commands, request);
  const channel::Channel::Pin pin(channel);
  prepareFor(pin.ownQueue(), launches);
  launches.prepareNext(channel);
  return channel.launch(preparedQueue_ != nullptr ? standIn_ : commands, request);
}

size_t DevicePublication::bytes() const {
  size_t bytes = signals_.size() * channel::RunAhead::kSignalBytes;
  for (const StoredBatch& batch : batches_) bytes += batch.count * sizeof(Packet);
  return bytes;
}

// A slab serves one size, so few sizes are used.
void DevicePublication::store(Block& block, std::span<const std::byte> bytes,
                              LaunchesInFlight& launches) {
  launches.makeRoomFor(1);
  if (bytes.empty()) return launches.retire(std::move(block));
  Block successor(standIn_.home->graphKernargs,
                  std::min(std::bit_ceil(bytes.size()),
                           std::max(bytes.size(), aql::KernargSlabs::kUsableBytes)));
  std::memcpy(successor.address(), bytes.data(), bytes.size());
  _mm_sfence();  // The thread that flushes it may be on another core.
  launches.retire(std::exchange(block, std::move(successor)));
}

void DevicePublication::storeSignals(const Commands& commands, LaunchesInFlight& launches) {
  while (signals_.size() < commands.signalCount) signals_.emplace_back(0);
  std::vector<int64_t*> values(commands.signalCount);
  for (size_t number = 0; number < values.size(); ++number)
    values[number] = signals_[number].word();
  store(signalValues_, as_bytes(std::span(values)), launches);
  hasSignalValues_ = true;
}

void DevicePublication::storeBatches(const Commands& commands, LaunchesInFlight& launches) {
  laneCount_ = 1;
  size_t position = 0;
  for (const Batch* batch = commands.batches.first(); batch != nullptr; batch = batch->next()) {
    if (position == batches_.size()) batches_.emplace_back();
    StoredBatch& stored = batches_[position++];
    laneCount_ = std::max<uint32_t>(laneCount_, batch->lane.index + 1);
    if (stored.isCurrent) continue;
    const std::vector<Packet> all =
        batch->role == Role::Packets ? resolve(*batch, signals_) : std::vector<Packet>();
    std::span packets(all);
    if (position == 1) {
      const std::span head = packets.first(headLengthOf(*batch));
      head_.assign(head.begin(), head.end());
      packets = packets.subspan(head.size());
    }
    store(stored.packets, as_bytes(packets), launches);
    stored.count = packets.size();
    stored.isCurrent = true;
  }
}

std::vector<Instruction> DevicePublication::writeScript(const Commands& commands) const {
  ScriptWriter writer(batches_.size(), reinterpret_cast<int64_t**>(signalValues_.address()),
                      device::QueuePool::ringPackets() / 2);
  writer.arm(0, commands.signalCount);
  const auto packetsOfStage = [this](const Batch* batch, size_t position) {
    size_t packets = batches_[position].count;
    for (; !batch->endsStage; batch = batch->next()) packets += batches_[++position].count;
    return packets;
  };

  bool startsStage = true;
  size_t position = 0;
  for (const Batch* batch = commands.batches.first(); batch != nullptr; batch = batch->next()) {
    writer.beginBatch(position);
    if (startsStage) writer.beginStage(packetsOfStage(batch, position));
    startsStage = batch->endsStage;
    if (const StoredBatch& stored = batches_[position++]; stored.count != 0) {
      writer.publish(batch->lane.index, stored.packets.address(), stored.count);
    } else if (batch->role == Role::Branch) {
      writer.branch(commands.subjects->branches[batch->subject], batch->lane.index);
    }
  }
  return std::move(writer).finish();
}

}  // namespace hipshot::publication
