#include "publication/pm4_batch.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "publication/pm4_buffer.hpp"
#include "publication/way_of_gpu.hpp"

namespace hipshot::publication {
namespace {

using aql::Batch;
using aql::KernargSlabs;
using aql::Packet;
using aql::Patch;
using aql::Scope;
using pm4::Encoder;
using pm4::Word;

// A lone dispatch takes one packet either way.
constexpr size_t kShortestRun = 2;
// What fits a slab. Only a single group can be larger.
constexpr size_t kMostWords = KernargSlabs::kUsableBytes / sizeof(Word);

KernargSlabs::OwnedBlock store(std::span<const Word> words, device::Device& device) {
  KernargSlabs::OwnedBlock buffer = allocateBuffer(words.size(), device);
  std::ranges::copy(words, wordsOf(buffer));
  return buffer;
}

// It has no program unless PM4 can do what the packet does.
pm4::Dispatch dispatchIn(const Packet& packet, pm4::Programs& programs, const device::Isa& isa) {
  const auto fields = std::bit_cast<hsa_kernel_dispatch_packet_t>(packet);
  if (packet.type() != aql::PacketType::Dispatch || fields.private_segment_size != 0) return {};
  pm4::Dispatch dispatch = {
      .blocks = {fields.grid_size_x, fields.grid_size_y, fields.grid_size_z},
      .blockSize = {fields.workgroup_size_x, fields.workgroup_size_y, fields.workgroup_size_z},
      .groupBytes = fields.group_segment_size,
      .arguments = packet.words[Packet::kKernargWord]};
  for (size_t axis = 0; axis < dispatch.blocks.size(); ++axis) {
    if (dispatch.blockSize[axis] == 1) continue;
    if (dispatch.blocks[axis] % dispatch.blockSize[axis] != 0) return {};
    dispatch.blocks[axis] /= dispatch.blockSize[axis];
  }
  dispatch.program = programs.find(fields.kernel_object, isa);
  return dispatch;
}

// A packet, with what its patches add.
struct Step {
  pm4::Dispatch dispatch;
  aql::Fences fences;
  bool isBeside = false;  // it belongs to the group of the packet before it
  bool signals = false;
};

GraphVector<Step> stepsOf(const Batch& batch, const Pm4Batch::Context& context) {
  const device::Isa& isa = device::isaOfSilicon(device::at(batch.lane.device));
  GraphVector<Step> steps;
  steps.reserve(batch.packets().size());
  for (const Packet& packet : batch.packets()) {
    steps.push_back(
        {dispatchIn(packet, context.programs, isa), packet.fences(),
         packet.type() == aql::PacketType::Dispatch && packet.fences().acquire == Scope::None});
  }
  for (const Patch& patch : batch.patches()) {
    Step& step = steps[patch.word / Packet::kWords];
    if (patch.kind == Patch::Kind::EntryAcquire) {
      step.fences.acquire = Scope::System;  // A buffer is the same for every launch.
      continue;
    }
    step.signals = true;
    // An event takes its time from its packet, and only an AQL dispatch is known to write that.
    if (std::ranges::binary_search(context.events, patch.operand, {},
                                   &channel::Commands::EventSignal::number)) {
      step.dispatch.program = nullptr;
    }
  }
  return steps;
}

std::span<const Step> firstGroupOf(std::span<const Step> steps) {
  return {steps.begin(), std::ranges::find(steps.subspan(1), false, &Step::isBeside)};
}

// A buffer can signal and release only when a whole group has finished.
bool suitsBuffer(std::span<const Step> group) {
  return std::ranges::all_of(group, [&](const Step& step) {
    const bool isAwaited = step.signals || step.fences.release == Scope::System;
    return step.dispatch.program != nullptr && (!isAwaited || &step == &group.back());
  });
}

bool haveSameLayout(const Batch& one, const Batch& other) {
  return one.packets().size() == other.packets().size() &&
         std::ranges::equal(one.patches(), other.patches(), [](Patch left, Patch right) {
           return left.word == right.word && left.kind == right.kind &&
                  left.operand == right.operand;
         });
}

// Without branches, which makes it several times faster than memcmp.
bool areEqual(const Packet& one, const Packet& other) {
  uint64_t differences = 0;
  for (size_t word = 0; word < Packet::kWords; ++word) {
    differences |= one.words[word] ^ other.words[word];
  }
  return differences == 0;
}

}  // namespace

void Pm4Batch::retireBuffers(channel::LaunchesInFlight& launches) {
  launches.makeRoomFor(runs_.size());
  for (Run& run : runs_) launches.retire(std::move(run.buffer));
  runs_.clear();
  encoded_ = nullptr;
}

size_t Pm4Batch::bytes() const {
  size_t bytes = (encoded_ ? encoded_->bytes() : 0) + places_.size() * sizeof(pm4::Place);
  for (const Run& run : runs_) bytes += run.buffer.bytes();
  return bytes;
}

void Pm4Batch::encode(const Batch& batch, const Context& context) {
  retireBuffers(context.launches);
  device::Device& device = device::at(batch.lane.device);
  if (batch.packets().size() < kShortestRun || batch.role == Batch::Role::EngineCopy ||
      batch.lane.index == aql::Lane::kCooperative || wayOf(device) != Way::Pm4 ||
      !pm4::isSupportedOn(device::isaOfSilicon(device))) {
    return;
  }
  const auto mostWordsFor = [](size_t dispatches) {
    return Encoder::kWordsAtEnds + dispatches * Encoder::kMostWordsPerDispatch;
  };
  const GraphVector<Step> steps = stepsOf(batch, context);
  const auto room = std::make_unique_for_overwrite<Word[]>(mostWordsFor(steps.size()));
  places_.resize(steps.size());

  for (uint32_t next = 0; next != steps.size();) {
    std::span group = firstGroupOf(std::span(steps).subspan(next));
    if (!suitsBuffer(group)) {
      next += group.size();
      continue;
    }
    const uint32_t first = next;
    Scope release = Scope::None;
    Encoder encoder(room.get(), group.front().fences.acquire);
    for (;;) {
      for (const Step& step : group) places_[next++] = encoder.dispatch(step.dispatch);
      release = group.back().fences.release;
      if (next == steps.size() || group.back().signals) break;
      group = firstGroupOf(std::span(steps).subspan(next));
      if (!suitsBuffer(group) || encoder.size() + mostWordsFor(group.size()) > kMostWords) break;
      encoder.order(std::max(release, group.front().fences.acquire));
    }
    if (next - first < kShortestRun) continue;
    const std::span words = encoder.finish(release);
    runs_.push_back(
        {first, next - first, static_cast<uint32_t>(words.size()), release, store(words, device)});
  }
  if (!runs_.empty()) encoded_ = batch.clone();
}

// Unless it succeeds, the buffers are fit for nothing but being retired.
bool Pm4Batch::tryPatch(const Batch& batch, const Context& context) {
  Ref<Batch> encoded = std::exchange(encoded_, nullptr);
  if (!encoded || !haveSameLayout(*encoded, batch)) return false;
  device::Device& device = device::at(batch.lane.device);
  const device::Isa& isa = device::isaOfSilicon(device);
  const std::span olders = encoded->packets();
  auto run = runs_.begin();
  const Run* copied = nullptr;
  for (uint32_t position = 0; position < olders.size(); ++position) {
    const Packet& packet = batch.packets()[position];
    if (areEqual(olders[position], packet)) continue;
    const pm4::Dispatch newer = dispatchIn(packet, context.programs, isa);
    const pm4::Dispatch older = dispatchIn(olders[position], context.programs, isa);
    if (olders[position].words[0] != packet.words[0] || !pm4::canPatch(older, newer)) return false;
    olders[position] = packet;

    while (run != runs_.end() && position >= run->firstPacket + run->packets) ++run;
    if (run == runs_.end() || position < run->firstPacket) continue;
    if (std::exchange(copied, &*run) != &*run) {
      context.launches.makeRoomFor(1);
      context.launches.retire(
          std::exchange(run->buffer, store({wordsOf(run->buffer), run->words}, device)));
    }
    pm4::patch(wordsOf(run->buffer), places_[position], newer);
  }
  encoded_ = std::move(encoded);
  return true;
}

size_t Pm4Batch::standInPackets(const Batch& batch) const {
  size_t packets = batch.packets().size();
  for (const Run& run : runs_) packets -= run.packets - 1;
  return packets;
}

void Pm4Batch::appendStandIn(const Batch& batch, Batch& to) const {
  auto run = runs_.begin();
  auto patch = batch.patches().begin();
  for (uint32_t next = 0; next != batch.packets().size();) {
    const bool isRun = run != runs_.end() && run->firstPacket == next;
    if (isRun) {
      to.append(pm4::startPacket(run->buffer.address(), run->words, run->release));
      next += run++->packets;
    } else {
      to.append(batch.packets()[next++]);
    }
    for (; patch != batch.patches().end() && patch->word / Packet::kWords < next; ++patch) {
      if (isRun && patch->kind == Patch::Kind::EntryAcquire) continue;
      to.patchLastPacket(patch->word % Packet::kWords, patch->kind, patch->operand);
    }
  }
  for (; patch != batch.patches().end(); ++patch) to.addHostWait(patch->operand);
}

}  // namespace hipshot::publication
