#include "code/managed_variable.hpp"

namespace hipshot::code {

ManagedVariable::ManagedVariable(device::Device& device, size_t bytes)
    : bytes_(bytes),
      memory_(device::allocateRaw(device.hostPools.fineGrained, std::max<size_t>(bytes, 1),
                                  device::allAgents())),
      allocation_(memory::enter({.kind = memory::Kind::ManagedVariable,
                                 .device = &device,
                                 .address = memory_.get(),
                                 .bytes = std::max<size_t>(bytes, 1)})) {}

ManagedVariable::~ManagedVariable() { memory::remove(allocation_); }

}  // namespace hipshot::code
