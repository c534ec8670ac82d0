#include "code/buffered_printf.hpp"

#include <charconv>
#include <cstring>
#include <mutex>
#include <vector>

#include "base/utility.hpp"
#include "code/device_printf.hpp"

namespace hipshot::code {
namespace {

// Stock's size. A call to printf that does not fit prints nothing and returns -1.
constexpr uint32_t kBufferBytes = uint32_t{4} << 20;

struct Header {
  uint32_t used = 0;
  uint32_t room = kBufferBytes - 2 * sizeof(uint32_t);
};

// A record starts with 32 bits: these flags, and above them its whole size in bytes.
constexpr uint32_t kToStandardError = 1;
constexpr uint32_t kHasHashedFormat = 2;
constexpr int kSizeShift = 2;

void appendWords(std::vector<uint64_t>& words, Bytes bytes) {
  const size_t start = words.size();
  words.resize(start + divideRoundingUp(bytes.size(), sizeof(uint64_t)));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(words.data() + start));
}

std::string textOfRecord(Bytes body, bool isHashed, const PrintfFormats& formats) {
  std::vector<uint64_t> words;
  if (isHashed) {
    const auto format = formats.find(FieldReader(body).read<uint64_t>());
    if (format == formats.end()) return {};
    appendWords(words, as_bytes(std::span(format->second.c_str(), format->second.size() + 1)));
    body = body.subspan(sizeof(uint64_t));
  }
  appendWords(words, body);
  return formatDevicePrintf(words);
}

}  // namespace

// An entry reads "0:0:HASH,FORMAT".
PrintfFormats parsePrintfFormats(std::span<const std::string> entries) {
  constexpr std::string_view kPrefix = "0:0:";
  constexpr int kHexadecimal = 16;
  PrintfFormats formats;
  for (const std::string& entry : entries) {
    if (!entry.starts_with(kPrefix)) continue;
    uint64_t hash = 0;
    const char* end = entry.data() + entry.size();
    const char* comma = std::from_chars(&entry[kPrefix.size()], end, hash, kHexadecimal).ptr;
    if (*comma == ',') formats.try_emplace(hash, comma + 1, end);
  }
  return formats;
}

void forEachPrinted(Bytes buffer, const PrintfFormats& formats,
                    const std::function<void(std::string_view, FILE*)>& write) {
  Bytes records = sliceAtMost(buffer, sizeof(Header), FieldReader(buffer).read<Header>().used);
  while (records.size() >= sizeof(uint32_t)) {
    const auto control = FieldReader(records).read<uint32_t>();
    const size_t size = control >> kSizeShift;
    if (size < sizeof control + sizeof(uint64_t) || size > records.size()) break;
    write(textOfRecord(records.first(size).subspan(sizeof control),
                       (control & kHasHashedFormat) != 0, formats),
          (control & kToStandardError) != 0 ? stderr : stdout);
    records = records.subspan(size);
  }
}

// Pinning memory is slow, so a GPU keeps one buffer between launches.
struct PrintfBuffer::Spare {
  explicit Spare(device::Device& /*device*/) {}
  std::mutex mutex;
  device::RawMemory memory;
};

PrintfBuffer::PrintfBuffer(device::Device& device) : spare_(device::stateOf<Spare>(device)) {
  {
    const std::scoped_lock lock(spare_.mutex);
    memory_.swap(spare_.memory);
  }
  // Atomics on coarse-grained memory stay in the GPU's cache.
  if (!memory_) {
    memory_ = device::allocateRaw(device.hostPools.coarseGrained, kBufferBytes, {&device.agent, 1});
  }
  const Header empty;
  std::memcpy(memory_.get(), &empty, sizeof empty);
}

PrintfBuffer::~PrintfBuffer() {
  const std::scoped_lock lock(spare_.mutex);
  memory_.swap(spare_.memory);
}

void PrintfBuffer::print(const PrintfFormats& formats) const {
  forEachPrinted({memory_.get(), kBufferBytes}, formats, [](std::string_view text, FILE* file) {
    std::fwrite(text.data(), 1, text.size(), file);
  });
  std::fflush(stdout);
}

}  // namespace hipshot::code
