#include "address_space.hpp"

#include <fmt/format.h>

namespace hipshot::emulator::shader {

void raise(Fault::Kind kind, std::string message) {
  throw Fault{.kind = kind, .message = std::move(message)};
}

void raiseAccess(Fault::Kind kind, U64 address, bool write, const char* reason) {
  throw Fault{
      .kind = kind,
      .address = address,
      .write = write,
      .message = fmt::format("{} {:#x}, {}", write ? "write to" : "read of", address, reason)};
}

MappedRange AddressSpace::translate(U64 address, U64 size, bool write) {
  MappedRange range = machine_.translate(address);
  if (range.size == 0) raiseAccess(Fault::Kind::kMemory, address, write, "which is not mapped");
  if (!contains(range, address, size)) {
    const MappedRange following = machine_.translate(range.address + range.size);
    if (following.host != range.host + range.size) {
      raiseAccess(Fault::Kind::kMemory, address, write, "which runs past the end of its mapping");
    }
    range.size += following.size;
  }
  return ranges_[known_ < ranges_.size() ? known_++ : evictions_++ % ranges_.size()] = range;
}

}  // namespace hipshot::emulator::shader
