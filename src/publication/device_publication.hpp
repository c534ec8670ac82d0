#pragma once

#include <span>
#include <vector>

#include "aql/signal.hpp"
#include "publication/device_publisher.hpp"
#include "publication/publication.hpp"

namespace hipshot::publication {

// A graph's packets in memory that its GPU can read, with the script by which the publisher kernel
// copies them into rings. The host then launches a short stand-in: the graph's first few packets,
// the kernel, and a barrier that waits for the graph's end. Graphs that do not suit the kernel are
// copied by the host as usual.
//
// Its launches run one after another, and so need only one set of signals. These are written into
// the packets here, and armed by the kernel. What a launch reads never changes; an update stores
// anew.
class DevicePublication final : public Publication {
 public:
  // The host copies that many packets in less time than a GPU takes to start the kernel.
  static constexpr size_t kMostPacketsForHost = 64;

  void outdate(size_t position) noexcept override;
  void outdateAll() noexcept override;
  void update(const channel::Commands& commands, channel::LaunchesInFlight& launches) override;
  void prepareFor(const device::Queue& queue, channel::LaunchesInFlight& launches) override;
  channel::Ticket launch(const channel::Commands& commands, const channel::LaunchRequest& request,
                         channel::Channel& channel, channel::LaunchesInFlight& launches) override;
  bool isByGpu() const override { return isStored_; }
  size_t bytes() const override;

 private:
  using Block = aql::KernargSlabs::OwnedBlock;

  struct StoredBatch {
    Block packets;
    uint32_t count = 0;
    bool isCurrent = false;
  };

  void store(Block& block, std::span<const std::byte> bytes, channel::LaunchesInFlight& launches);
  void storeSignals(const channel::Commands& commands, channel::LaunchesInFlight& launches);
  void storeBatches(const channel::Commands& commands, channel::LaunchesInFlight& launches);
  std::vector<script::Instruction> writeScript(const channel::Commands& commands) const;

  bool isStored_ = false;  // It is up to date, and worth using.
  // The queue that was prepared for last. The stand-in has no batch if the kernel cannot serve it.
  const device::Queue* preparedQueue_ = nullptr;
  channel::Commands standIn_;
  std::vector<aql::Packet> head_;  // the stand-in's first packets
  uint32_t laneCount_ = 0;

  std::vector<aql::Signal> signals_;  // by number
  Block signalValues_;
  bool hasSignalValues_ = false;
  std::vector<StoredBatch> batches_;
  Block script_;
  Block startArguments_;
};

}  // namespace hipshot::publication
