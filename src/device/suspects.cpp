#include "device/suspects.hpp"

#include <algorithm>
#include <optional>

#include "aql/packet_text.hpp"
#include "base/demangle.hpp"
#include "device/device.hpp"
#include "device/loader.hpp"

namespace hipshot::device {
namespace {

// Every dispatch format has the kernel's descriptor there. It mostly outlasts the header, which the
// GPU overwrites. Most barriers have zero there.
constexpr uint32_t kDescriptorWord = 4;
// Stands for the descriptors of all kernels in a PM4 buffer.
constexpr uint64_t kInPm4Buffer = 1;
// The most packets between a running kernel and the first that the GPU has not taken.
constexpr uint64_t kLookBack = 4;

std::optional<std::string> kernelAt(const Device& device, uint64_t descriptor) {
  if (descriptor == kInPm4Buffer) return "a kernel in a PM4 buffer (HIPSHOT_PUBLISH=host names it)";
  hsa_executable_t executable{};
  if (descriptor == 0 ||
      loader().hsa_ven_amd_loader_query_executable(reinterpret_cast<const void*>(descriptor),
                                                   &executable) != HSA_STATUS_SUCCESS) {
    return std::nullopt;
  }
  for (const hsa_executable_symbol_t symbol : symbolsOf(executable, device.agent)) {
    if (hasKind(symbol, HSA_SYMBOL_KIND_KERNEL) &&
        symbolInfo<uint64_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) == descriptor) {
      const std::string name = nameOf(symbol);
      return "kernel " + demangled(name.substr(0, name.rfind(".kd")));
    }
  }
  return std::nullopt;
}

// What a ring holds around the first packet that the GPU has not taken.
struct Front {
  explicit Front(Queue& queue) {
    std::array<uint64_t, kLookBack + 1> descriptors{};  // of that packet, and back from there
    {
      const std::scoped_lock lock(queue.lock);
      const hsa_queue_t* ring = queue.handle.get();
      const auto slot = [ring](uint64_t index) -> const aql::Packet& {
        return static_cast<const aql::Packet*>(ring->base_address)[index % ring->size];
      };
      const uint64_t end = hsa_queue_load_write_index_scacquire(ring);
      uint64_t index = hsa_queue_load_read_index_scacquire(ring);  // It may lag.
      while (index < end && slot(index).type() == aql::PacketType::Invalid) ++index;
      isBusy = index < end;
      for (uint64_t back = isBusy ? 0 : 1; back <= std::min(kLookBack, index); ++back) {
        const aql::Packet& packet = slot(index - back);
        descriptors[back] =
            aql::startsPm4Buffer(packet) ? kInPm4Buffer : packet.words[kDescriptorWord];
      }
    }
    const Device& device = queue.device;
    next = kernelAt(device, descriptors[0]);
    for (size_t back = 1; back <= kLookBack && !taken; ++back) {
      if (descriptors[back] == 0) continue;
      taken = kernelAt(device, descriptors[back]).value_or("a kernel whose packet is gone");
    }
  }

  bool isBusy = false;
  std::optional<std::string> next;
  std::optional<std::string> taken;  // the latest
};

void addIfNew(std::vector<std::string>& names, const std::optional<std::string>& name) {
  if (name && std::ranges::count(names, *name) == 0) names.push_back(*name);
}

}  // namespace

std::vector<std::string> nextKernelIn(Queue& queue) {
  std::vector<std::string> names;
  addIfNew(names, Front(queue).next);
  return names;
}

std::vector<std::string> suspectsIn(std::span<Queue* const> queues) {
  std::vector<Front> fronts;
  for (Queue* queue : queues) fronts.emplace_back(*queue);
  std::ranges::stable_partition(fronts, &Front::isBusy);
  std::vector<std::string> names;
  for (const Front& front : fronts) addIfNew(names, front.next);
  for (const Front& front : fronts) addIfNew(names, front.taken);
  return names;
}

}  // namespace hipshot::device
