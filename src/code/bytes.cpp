#include "code/bytes.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/utility.hpp"

namespace hipshot::code {
namespace {

// The kernel reads a byte of each page for us, and stops where we would crash. In a sandbox that
// forbids the call, everything counts as readable.
Bytes readablePrefix(Bytes bytes) {
  constexpr uintptr_t kPage = 4096;
  constexpr size_t kPagesAtOnce = 256;
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t end = start + bytes.size();
  for (uintptr_t page = start / kPage * kPage; page < end;) {
    std::array<iovec, kPagesAtOnce> samples;
    size_t count = 0;
    for (; count < kPagesAtOnce && page + count * kPage < end; ++count) {
      samples[count] = {reinterpret_cast<void*>(page + count * kPage), 1};
    }
    std::array<char, kPagesAtOnce> sink;
    const iovec to = {sink.data(), count};
    const ssize_t read = process_vm_readv(threadId(), &to, 1, samples.data(), count, 0);
    if (read < 0 && errno == EFAULT) return bytes.first(std::max(page, start) - start);
    if (read <= 0) break;
    page += read * kPage;
  }
  return bytes;
}

}  // namespace

void requireWithinLimit(uint64_t offset, uint64_t size) {
  requireSound(fitsWithin(offset, size, kMostImageBytes),
               "the device code is damaged, or larger than the limit of 16 GiB");
}

Bytes sliceAtMost(Bytes bytes, uint64_t offset, uint64_t size) {
  const Bytes rest = bytes.subspan(std::min(offset, bytes.size()));
  const Bytes part = rest.first(std::min(size, rest.size()));
  return bytes.size() == kUnknownSize ? readablePrefix(part) : part;
}

Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
  requireWithinLimit(offset, size);
  const Bytes part = sliceAtMost(bytes, offset, size);
  requireSound(offset <= bytes.size() && part.size() == size, "the device code is truncated");
  return part;
}

}  // namespace hipshot::code
