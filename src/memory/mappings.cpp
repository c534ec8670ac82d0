#include "memory/mappings.hpp"

#include "memory/peers.hpp"

namespace hipshot::memory {
namespace {

static_assert(int{hipMemAccessFlagsProtNone} == HSA_ACCESS_PERMISSION_NONE &&
              int{hipMemAccessFlagsProtRead} == HSA_ACCESS_PERMISSION_RO &&
              int{hipMemAccessFlagsProtReadWrite} == HSA_ACCESS_PERMISSION_RW);

Allocation& mappingAt(const void* address) {
  Allocation* mapping = find(address);
  require(mapping != nullptr && mapping->kind == Kind::Virtual,
          "the range is not all mapped with hipMemMap");
  return *mapping;
}

std::vector<Allocation*> wholeMappings(const std::byte* address, size_t bytes) {
  std::vector<Allocation*> mappings = mappingsUnder(address, bytes);
  require(mappings.front()->address == address &&
              mappings.back()->address + mappings.back()->bytes == address + bytes,
          "the range takes only part of a mapping");
  return mappings;
}

hsa_agent_t agentAt(const hipMemLocation& location, const Allocation& mapping) {
  return location.type == hipMemLocationTypeDevice ? device::at(location.id).agent
                                                   : mapping.device->nearestCpu;
}

}  // namespace

std::byte* Mappings::reserve(size_t bytes, size_t alignment, const void* wish) {
  AddressRange range(bytes, alignment, wish);
  std::byte* const address = range.address();
  const std::scoped_lock lock(mutex_);
  reservations_.emplace(address, std::move(range));
  return address;
}

void Mappings::unreserve(const void* address, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = reservations_.find(static_cast<const std::byte*>(address));
  require(found != reservations_.end() && found->second.bytes() == bytes,
          "no reservation has that address and size");
  require(isVacant(address, bytes), "some of the range is still mapped");
  reservations_.erase(found);
}

Mappings::Handle Mappings::add(std::unique_ptr<PhysicalMemory> memory, device::Device& owner,
                               const hipMemAllocationProp& properties) {
  const std::scoped_lock lock(mutex_);
  auto* const handle = reinterpret_cast<Handle>(++lastHandle_);
  backings_.emplace(handle, Backing{std::move(memory), &owner, properties});
  return handle;
}

Mappings::Handle Mappings::retain(const void* mappedAddress) {
  const std::scoped_lock lock(mutex_);
  const Handle handle = mapped_.at(&mappingAt(mappedAddress));
  ++backings_.at(handle).references;
  return handle;
}

void Mappings::release(Handle handle) {
  const std::scoped_lock lock(mutex_);
  Backing& backing = backingOf(handle);
  require(backing.references != 0, "that memory has been released already");
  --backing.references;
  dropIfUnused(handle);
}

hipMemAllocationProp Mappings::propertiesOf(Handle handle) {
  const std::scoped_lock lock(mutex_);
  return backingOf(handle).properties;
}

int Mappings::exportDescriptor(Handle handle) {
  const std::scoped_lock lock(mutex_);
  int descriptor = -1;
  check(hsa_amd_vmem_export_shareable_handle(&descriptor, backingOf(handle).memory->handle(), 0),
        "export physical memory");
  return descriptor;
}

int Mappings::exportDescriptor(const Allocation& mapping) {
  std::unique_lock lock(mutex_);
  const Handle handle = mapped_.at(&mapping);
  lock.unlock();
  return exportDescriptor(handle);
}

void Mappings::map(std::byte* address, size_t bytes, Handle handle) {
  const std::scoped_lock lock(mutex_);
  Backing& backing = backingOf(handle);
  require(bytes <= backing.memory->bytes(), "the range is larger than the physical memory");
  const auto above = reservations_.upper_bound(address);
  require(above != reservations_.begin() && std::prev(above)->second.holds(address, bytes),
          "the range does not lie within a reservation");
  require(isVacant(address, bytes), "some of the range is mapped already");

  const Allocation& mapping = enter({Kind::Virtual, backing.owner, address, bytes});
  try {
    mapped_.emplace(&mapping, handle);
    check(hsa_amd_vmem_map(address, bytes, 0, backing.memory->handle(), 0), "map memory");
  } catch (...) {
    mapped_.erase(&mapping);
    remove(mapping);
    throw;
  }
  ++backing.mappings;
}

void Mappings::setAccess(std::byte* address, size_t bytes,
                         std::span<const hipMemAccessDesc> access) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Allocation*> mappings = wholeMappings(address, bytes);
  for (const hipMemAccessDesc& wanted : access) {
    const device::Device* gpu = wanted.location.type == hipMemLocationTypeDevice
                                    ? &device::at(wanted.location.id)
                                    : nullptr;
    const bool isGranted = wanted.flags != hipMemAccessFlagsProtNone;
    for (Allocation* mapping : mappings) {
      const device::Device& owner = *mapping->device;
      const bool canReach =
          gpu != nullptr ? gpu == &owner || canVisit(*gpu, owner) : owner.hasLargeBar;
      require(!isGranted || canReach, "that location cannot reach the memory");
      const hsa_amd_memory_access_desc_t permission = {
          static_cast<hsa_access_permission_t>(wanted.flags), agentAt(wanted.location, *mapping)};
      check(hsa_amd_vmem_set_access(mapping->address, mapping->bytes, &permission, 1),
            "change the access to memory");
      if (gpu == nullptr) continue;
      const auto changed = device::DeviceSet::of(*gpu);
      isGranted ? mapping->peers.add(changed) : mapping->peers.remove(changed);
    }
  }
}

void Mappings::unmap(std::byte* address, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (const Allocation* mapping : wholeMappings(address, bytes)) {
    check(hsa_amd_vmem_unmap(mapping->address, mapping->bytes), "unmap memory");
    const Handle handle = mapped_.extract(mapping).mapped();
    remove(*mapping);
    --backings_.at(handle).mappings;
    dropIfUnused(handle);
  }
}

Mappings::Backing& Mappings::backingOf(Handle handle) {
  const auto found = backings_.find(handle);
  require(found != backings_.end(), "no physical memory has that handle");
  return found->second;
}

void Mappings::dropIfUnused(Handle handle) {
  const Backing& backing = backings_.at(handle);
  if (backing.references == 0 && backing.mappings == 0) backings_.erase(handle);
}

std::vector<Allocation*> mappingsUnder(const void* address, size_t bytes) {
  std::vector<Allocation*> mappings;
  const auto* const start = static_cast<const std::byte*>(address);
  for (size_t covered = 0; covered < bytes;) {
    Allocation* mapping = mappings.emplace_back(&mappingAt(start + covered));
    covered = mapping->address + mapping->bytes - start;
  }
  return mappings;
}

hipMemAccessFlags accessOf(const hipMemLocation& location, const void* mappedAddress) {
  const Allocation& mapping = mappingAt(mappedAddress);
  hsa_access_permission_t permission{};
  check(hsa_amd_vmem_get_access(mapping.address, &permission, agentAt(location, mapping)),
        "query the access to memory");
  return static_cast<hipMemAccessFlags>(permission);
}

}  // namespace hipshot::memory
