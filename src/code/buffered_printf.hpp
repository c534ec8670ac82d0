// printf in code that was compiled with -mprintf-kind=buffered. It needs no PCIe atomics: kernels
// append records to a buffer, which the host prints when the launch has finished.

#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>

#include "code/bytes.hpp"
#include "device/device.hpp"

namespace hipshot::code {

// The formats that were known at compile time, by the hashes that records name them with.
using PrintfFormats = std::unordered_map<uint64_t, std::string>;

// `entries` are those of the code object's metadata.
PrintfFormats parsePrintfFormats(std::span<const std::string> entries);

// Passes on the text of each record in a buffer, and where it is to go. A kernel may have written
// anything there, so it stops at a record that makes no sense.
void forEachPrinted(Bytes buffer, const PrintfFormats& formats,
                    const std::function<void(std::string_view, FILE*)>& write);

// The buffer of one launch. It starts empty.
class PrintfBuffer {
 public:
  explicit PrintfBuffer(device::Device& device);
  PrintfBuffer(const PrintfBuffer&) = delete;
  PrintfBuffer& operator=(const PrintfBuffer&) = delete;
  ~PrintfBuffer();

  void* address() const { return memory_.get(); }

  // The launch must have finished, and released its writes to the system.
  void print(const PrintfFormats& formats) const;

 private:
  struct Spare;

  Spare& spare_;
  device::RawMemory memory_;
};

}  // namespace hipshot::code
