#include "channel/kernarg_arena.hpp"

namespace hipshot::channel {

std::byte* KernargArena::allocateInNewChunk(size_t bytes) {
  reclaim();
  if (chunk_) full_.makeRoomFor(1);
  // The first chunk is small, since a program may have thousands of streams that do little.
  const size_t usual = !chunk_ && bytes < kPageBytes ? kPageBytes : aql::KernargSlabs::kUsableBytes;
  aql::KernargSlabs::OwnedBlock chunk(slabs_, std::max(bytes, usual));
  if (chunk_) {
    const size_t fullBytes = chunk_.bytes();
    full_.retire(std::move(chunk_), timeline_.nextTicket(), fullBytes);
  }
  chunk_ = std::move(chunk);
  cursor_ = chunk_.address() + bytes;
  end_ = chunk_.address() + chunk_.bytes();
  hasNewChunk_ = true;
  return chunk_.address();
}

}  // namespace hipshot::channel
