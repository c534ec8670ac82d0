// Copies, fills and word accesses, checked against a model of every byte of their memory.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <random>

#include "memory_support.hpp"

namespace {

using Bytes = std::vector<unsigned char>;

enum class Kind { Device, Peer, Pinned, Registered, Managed, Pageable };

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  size_t upTo(size_t most) { return engine_() % (most + 1); }
  // From 1 to 2 to the power of `bits`, with every magnitude as likely as any other.
  size_t size(size_t bits) { return 1 + upTo((size_t{1} << upTo(bits)) - 1); }

  Bytes bytes(size_t count) {
    Bytes result(count);
    for (unsigned char& byte : result) byte = engine_();
    return result;
  }

 private:
  std::mt19937 engine_;
};

// Memory of one kind, beside a model of what it should hold.
class Memory {
 public:
  Memory(Kind kind, const Bytes& content) : model(content), kind_(kind), pages_(content) {
    void* address = pages_.data();
    if (kind == Kind::Peer) REQUIRE_OK(hipSetDevice(1));
    if (kind == Kind::Device || kind == Kind::Peer) REQUIRE_OK(hipMalloc(&address, size()));
    if (kind == Kind::Pinned) REQUIRE_OK(hipHostMalloc(&address, size()));
    if (kind == Kind::Managed) REQUIRE_OK(hipMallocManaged(&address, size()));
    if (kind == Kind::Registered) REQUIRE_OK(hipHostRegister(address, size(), 0));
    data = static_cast<unsigned char*>(address);
    REQUIRE_OK(hipMemcpy(data, content.data(), size(), hipMemcpyDefault));
    REQUIRE_OK(hipSetDevice(0));
  }
  Memory(const Memory&) = delete;
  ~Memory() {
    if (kind_ == Kind::Registered) CHECK(hipHostUnregister(data) == hipSuccess);
    if (data != pages_.data()) CHECK(hipFree(data) == hipSuccess);
  }

  size_t size() const { return model.size(); }

  // size() if there is none.
  size_t firstWrongByte() const {
    Bytes held(size());
    REQUIRE_OK(hipMemcpy(held.data(), data, size(), hipMemcpyDefault));
    return std::ranges::mismatch(held, model).in1 - held.begin();
  }

  unsigned char* data = nullptr;
  Bytes model;

 private:
  Kind kind_;
  Bytes pages_;
};

// Where a box lies in some memory.
struct Layout {
  size_t start;
  size_t pitch;
  size_t rows;
  hipPos position;

  static Layout around(const hipExtent& box, Random& random) {
    const auto margin = [&](size_t most) { return random.upTo(1) * random.upTo(most); };
    const hipPos position = {margin(19), margin(2), margin(1)};
    return {random.upTo(33), position.x + box.width + margin(21),
            position.y + box.height + margin(2), position};
  }

  size_t offsetOf(size_t y, size_t z) const {
    return start + ((position.z + z) * rows + position.y + y) * pitch + position.x;
  }
  hipPitchedPtr in(const Memory& memory) const { return {memory.data + start, pitch, pitch, rows}; }
};

template <class Visit>
void forEachRow(const hipExtent& box, Visit visit) {
  for (size_t z = 0; z < box.depth; ++z) {
    for (size_t y = 0; y < box.height; ++y) visit(y, z);
  }
}

void copyBox(Memory& to, const Layout& target, const Memory& from, const Layout& source,
             const hipExtent& box, hipStream_t stream) {
  hipMemcpy3DParms params{};
  params.dstPtr = target.in(to);
  params.dstPos = target.position;
  params.srcPtr = source.in(from);
  params.srcPos = source.position;
  params.extent = box;
  params.kind = hipMemcpyDefault;
  REQUIRE_OK(hipMemcpy3DAsync(&params, stream));
  forEachRow(box, [&](size_t y, size_t z) {
    std::copy_n(&from.model[source.offsetOf(y, z)], box.width, &to.model[target.offsetOf(y, z)]);
  });
}

constexpr size_t kSmall = 16384;
constexpr size_t kPastStaging = (size_t{5} << 19) + 4099;

#define GENERATE_KIND() \
  GENERATE(Kind::Device, Kind::Peer, Kind::Pinned, Kind::Registered, Kind::Managed, Kind::Pageable)

void requireGpusFor(Kind one, Kind other) {
  test::requireGpus(one == Kind::Peer || other == Kind::Peer ? 2 : 1);
}

void requireArrays() {
  test::skipOnStock("copies arrays with image instructions, which the emulator lacks");
}

__device__ unsigned symbol[8];

}  // namespace

TEST_CASE("copies of any size and alignment move their bytes and no others") {
  const Kind toKind = GENERATE_KIND();
  const Kind fromKind = GENERATE_KIND();
  CAPTURE(toKind, fromKind);
  requireGpusFor(toKind, fromKind);
  Random random(static_cast<unsigned>(toKind) * 8 + static_cast<unsigned>(fromKind));
  Memory to(toKind, random.bytes(kSmall));
  const Memory from(fromKind, random.bytes(kSmall));
  const test::Stream stream = test::makeStream(hipStreamDefault);

  for (int round = 0; round < 8; ++round) {
    const size_t bytes = random.size(13);
    const size_t target = random.upTo(kSmall - bytes);
    const size_t source = random.upTo(kSmall - bytes);
    CAPTURE(bytes, target, source);
    if (round % 2 == 0) {
      REQUIRE_OK(hipMemcpy(to.data + target, from.data + source, bytes, hipMemcpyDefault));
    } else {
      REQUIRE_OK(
          hipMemcpyAsync(to.data + target, from.data + source, bytes, hipMemcpyDefault, stream));
    }
    std::copy_n(&from.model[source], bytes, &to.model[target]);
    REQUIRE_OK(hipStreamSynchronize(stream));
    REQUIRE(to.firstWrongByte() == to.size());
  }
}

TEST_CASE("copies of boxes leave the gaps between rows and slices alone") {
  const Kind toKind = GENERATE_KIND();
  const Kind fromKind = GENERATE_KIND();
  CAPTURE(toKind, fromKind);
  requireGpusFor(toKind, fromKind);
  Random random(100 + static_cast<unsigned>(toKind) * 8 + static_cast<unsigned>(fromKind));
  Memory to(toKind, random.bytes(kSmall));
  const Memory from(fromKind, random.bytes(kSmall));
  const test::Stream stream = test::makeStream();

  for (int round = 0; round < 6; ++round) {
    const hipExtent box = {random.size(7), random.size(3), random.size(2)};
    CAPTURE(round, box.width, box.height, box.depth);
    const Layout target = Layout::around(box, random);
    copyBox(to, target, from, Layout::around(box, random), box, stream);
    REQUIRE_OK(hipStreamSynchronize(stream));
    REQUIRE(to.firstWrongByte() == to.size());
  }
}

TEST_CASE("pageable copies larger than the staging buffers arrive whole") {
  const bool toGpu = GENERATE(true, false);
  const hipExtent box = GENERATE(hipExtent{kPastStaging - 100, 1, 1}, hipExtent{1100001, 2, 1},
                                 hipExtent{3001, 800, 1}, hipExtent{1001, 300, 8});
  CAPTURE(toGpu, box.width);
  Random random(box.width);
  Memory to(toGpu ? Kind::Device : Kind::Pageable, random.bytes(kPastStaging));
  const Memory from(toGpu ? Kind::Pageable : Kind::Device, random.bytes(kPastStaging));
  const test::Stream stream = test::makeStream();

  copyBox(to, {3, box.width + 7, box.height, {}}, from, {10, box.width + 2, box.height, {}}, box,
          stream);
  REQUIRE_OK(hipStreamSynchronize(stream));
  REQUIRE(to.firstWrongByte() == to.size());
}

TEST_CASE(
    "a large pageable copy is one for an engine for each pinned piece, unless its rows are "
    "sparse") {
  test::skipOnStock("cuts it into other pieces");
  constexpr size_t kMiB = size_t{1} << 20;
  const test::DeviceArray<unsigned char> onGpu(33 * kMiB);
  Bytes pages = Random(1).bytes(kMiB + 1);
  const size_t period = pages.size();
  pages.resize(onGpu.bytes());
  for (size_t at = period; at < pages.size(); ++at) pages[at] = pages[at - period];
  const auto piecesFor = [&](size_t pitch, size_t width, size_t rows) {
    return test::countDuring([&] {
             REQUIRE_OK(hipMemcpy2D(onGpu.data(), width, pages.data(), pitch, width, rows,
                                    hipMemcpyDefault));
           })
        .sdmaCopies;
  };
  const auto holdsRow = [&](size_t onGpuAt, size_t onHostAt) {
    Bytes row(4096);
    REQUIRE_OK(hipMemcpy(row.data(), onGpu.data() + onGpuAt, row.size(), hipMemcpyDefault));
    return std::equal(row.begin(), row.end(), &pages[onHostAt]);
  };
  CHECK(piecesFor(pages.size(), pages.size(), 1) == 2);
  CHECK(holdsRow(32 * kMiB - 2000, 32 * kMiB - 2000));
  CHECK(piecesFor(kMiB * 4, kMiB, 3) == 3);
  CHECK(holdsRow(2 * kMiB, 8 * kMiB));
}

TEST_CASE("pageable memory may be reused as soon as an asynchronous copy from it returns") {
  test::skipOnStock("blocks here while a stream is held up");
  const test::DeviceArray<int> target(4);
  const test::Stream stream = test::makeStream();
  std::vector<int> source = {1, 2, 3, 4};
  test::Gate gate(stream);
  if (test::memory::uploadsWait()) gate.open();
  REQUIRE_OK(
      hipMemcpyAsync(target.data(), source.data(), target.bytes(), hipMemcpyHostToDevice, stream));
  source.assign(4, -1);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(target.read() == std::vector{1, 2, 3, 4});
}

TEST_CASE("an overlapping copy within pinned memory moves what was there before") {
  test::skipOnStock("6.4 overwrites bytes that it has yet to read");
  Random random(7);
  Memory memory(Kind::Pinned, random.bytes(kSmall));
  REQUIRE_OK(hipMemcpy(memory.data + 5, memory.data, 9000, hipMemcpyHostToHost));
  std::memmove(&memory.model[5], memory.model.data(), 9000);
  REQUIRE(memory.firstWrongByte() == memory.size());
}

TEST_CASE("fills of any size, element and pitch set their bytes and no others") {
  const Kind kind =
      GENERATE(Kind::Device, Kind::Peer, Kind::Pinned, Kind::Registered, Kind::Managed);
  CAPTURE(kind);
  requireGpusFor(kind, kind);
  // Stock misplaces the rows of a box in host memory.
  const bool takesBoxes = kind == Kind::Device || kind == Kind::Peer || !test::runsOnStock();
  Random random(200 + static_cast<unsigned>(kind));
  Memory memory(kind, random.bytes(kSmall));
  const test::Stream stream = test::makeStream();

  for (int round = 0; round < 24; ++round) {
    const auto value = static_cast<int>(random.upTo(INT_MAX));
    const size_t element = size_t{1} << round % 4;
    CAPTURE(round);
    if (element <= sizeof value) {
      const size_t count = random.size(11);
      const size_t offset = random.upTo(kSmall / element - count) * element;
      void* start = memory.data + offset;
      if (element == 1) REQUIRE_OK(hipMemsetAsync(start, value, count, stream));
      if (element == 2) REQUIRE_OK(hipMemsetD16Async(start, value, count, stream));
      if (element == 4) REQUIRE_OK(hipMemsetD32Async(start, value, count, stream));
      for (size_t i = 0; i < count; ++i)
        std::memcpy(&memory.model[offset + i * element], &value, element);
    } else if (takesBoxes) {
      const hipExtent box = {random.size(7), random.size(3), random.size(2)};
      Layout layout = Layout::around(box, random);
      layout.position = {};
      REQUIRE_OK(hipMemset3DAsync(layout.in(memory), value, box, stream));
      forEachRow(box, [&](size_t y, size_t z) {
        std::memset(&memory.model[layout.offsetOf(y, z)], value, box.width);
      });
    }
    REQUIRE_OK(hipStreamSynchronize(stream));
    REQUIRE(memory.firstWrongByte() == memory.size());
  }
}

TEST_CASE("boxes go into an array, on to another and out again") {
  requireArrays();
  const Kind kind = GENERATE_KIND();
  CAPTURE(kind);
  requireGpusFor(kind, kind);
  Random random(300 + static_cast<unsigned>(kind));
  const Memory from(kind, random.bytes(kSmall));
  Memory to(kind, random.bytes(kSmall));
  const hipChannelFormatDesc element = hipCreateChannelDesc<short2>();
  test::Owned<hipArray_t, hipFreeArray> first;
  test::Owned<hipArray_t, hipFreeArray> second;
  REQUIRE_OK(hipMalloc3DArray(first.out(), &element, {40, 12, 6}, 0));
  REQUIRE_OK(hipMalloc3DArray(second.out(), &element, {37, 11, 7}, 0));

  for (int round = 0; round < 4; ++round) {
    const hipExtent elements = {random.size(5), random.size(3), random.size(2)};
    const hipExtent box = {elements.width * sizeof(short2), elements.height, elements.depth};
    const Layout source = Layout::around(box, random);
    const Layout target = Layout::around(box, random);
    const hipPos inFirst = {random.upTo(8), random.upTo(4), random.upTo(2)};
    const hipPos inSecond = {random.upTo(5), random.upTo(3), random.upTo(3)};
    const hipMemcpy3DParms steps[] = {
        {nullptr, source.position, source.in(from), first, inFirst, {}, elements, hipMemcpyDefault},
        {first, inFirst, {}, second, inSecond, {}, elements, hipMemcpyDefault},
        {second, inSecond, {}, nullptr, target.position, target.in(to), elements, hipMemcpyDefault},
    };
    for (const hipMemcpy3DParms& step : steps) REQUIRE_OK(hipMemcpy3D(&step));
    forEachRow(box, [&](size_t y, size_t z) {
      std::copy_n(&from.model[source.offsetOf(y, z)], box.width, &to.model[target.offsetOf(y, z)]);
    });
    REQUIRE(to.firstWrongByte() == to.size());
  }
}

TEST_CASE("the flat copies of an array address it in bytes") {
  requireArrays();
  const hipChannelFormatDesc element = hipCreateChannelDesc<int>();
  test::Owned<hipArray_t, hipFreeArray> array;
  REQUIRE_OK(hipMallocArray(array.out(), &element, 3, 2));
  const std::vector all = {1, 2, 3, 4, 5, 6};
  const std::vector column = {7, 0, 8, 0};
  REQUIRE_OK(hipMemcpy2DToArray(array, 0, 0, all.data(), 12, 12, 2, hipMemcpyHostToDevice));
  REQUIRE_OK(hipMemcpy2DToArray(array, 4, 0, column.data(), 8, 4, 2, hipMemcpyHostToDevice));
  std::vector<int> held(6);
  REQUIRE_OK(hipMemcpy2DFromArray(held.data(), 12, array, 0, 0, 12, 2, hipMemcpyDeviceToHost));
  CHECK(held == std::vector{1, 7, 3, 4, 8, 6});
  REQUIRE_OK(hipMemcpyAtoH(held.data(), array, 4, 8));
  CHECK(held == std::vector{7, 3, 3, 4, 8, 6});

  CHECK(hipMemcpy2DToArray(array, 4, 0, all.data(), 12, 12, 1, hipMemcpyHostToDevice) ==
        hipErrorInvalidValue);
  CHECK(hipMemcpy2DToArray(array, 0, 1, all.data(), 12, 12, 2, hipMemcpyHostToDevice) ==
        hipErrorInvalidValue);
  CHECK(hipMemcpy2DToArray(nullptr, 0, 0, all.data(), 12, 12, 2, hipMemcpyHostToDevice) ==
        hipErrorInvalidHandle);
}

TEST_CASE("symbols are copied to and from at an offset, within their bounds") {
  const std::vector<unsigned> zeros(8);
  const std::vector<unsigned> pair = {5, 6};
  REQUIRE_OK(hipMemcpyToSymbol(HIP_SYMBOL(symbol), zeros.data(), sizeof symbol));
  REQUIRE_OK(hipMemcpyToSymbolAsync(HIP_SYMBOL(symbol), pair.data(), 8, 12, hipMemcpyHostToDevice));
  std::vector<unsigned> held(4);
  REQUIRE_OK(hipMemcpyFromSymbol(held.data(), HIP_SYMBOL(symbol), 16, 8));
  CHECK(held == std::vector<unsigned>{0, 5, 6, 0});

  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(symbol), pair.data(), 8, 28) == hipErrorInvalidValue);
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(symbol), pair.data(), 8, 0, hipMemcpyDeviceToHost) ==
        hipErrorInvalidMemcpyDirection);
  CHECK(hipMemcpyFromSymbol(held.data(), static_cast<const void*>(&held), 4) ==
        hipErrorInvalidSymbol);
}

TEST_CASE("bad copies and fills are refused and change nothing") {
  const test::DeviceArray<unsigned char> memory(256);
  unsigned char* device = memory.data();
  Bytes host(512, 1);
  constexpr auto kUp = hipMemcpyHostToDevice;

  CHECK(hipMemcpy(nullptr, host.data(), 1, kUp) == hipErrorInvalidValue);
  CHECK(hipMemcpy(device, nullptr, 1, kUp) == hipErrorInvalidValue);
  CHECK(hipMemcpy(device + 1, host.data(), 256, kUp) == hipErrorInvalidValue);
  CHECK(hipMemcpy(host.data(), device, 257, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  CHECK(hipMemcpy(device, host.data(), 1, static_cast<hipMemcpyKind>(9)) ==
        hipErrorInvalidMemcpyDirection);
  CHECK(hipMemcpy2D(device, 8, host.data(), 16, 9, 2, kUp) == hipErrorInvalidPitchValue);
  CHECK(hipMemcpy2D(device, 128, host.data(), 16, 16, 3, kUp) == hipErrorInvalidValue);
  CHECK(hipMemcpy3D(nullptr) == hipErrorInvalidValue);
  CHECK(hipMemset(device, 1, 257) == hipErrorInvalidValue);
  CHECK(hipMemset(host.data(), 0, 1) == hipErrorInvalidValue);
  CHECK(hipMemcpy(nullptr, nullptr, 0, kUp) == hipSuccess);
  CHECK(hipMemset(nullptr, 0, 0) == hipSuccess);

  if (!test::runsOnStock()) {  // whose arithmetic wraps, or leaves the pitch out
    constexpr size_t kHalf = size_t{1} << 63;
    CHECK(hipMemsetD32(device, 1, kHalf / 2 + 1) == hipErrorInvalidValue);
    CHECK(hipMemset2D(device, kHalf, 1, 1, 3) == hipErrorInvalidValue);
    CHECK(hipMemset2D(device, 128, 1, 16, 3) == hipErrorInvalidValue);
    CHECK(hipMemcpy2D(device, kHalf, host.data(), 1, 1, 3, kUp) == hipErrorInvalidValue);
    CHECK(hipMemcpy2D(device, 1, host.data(), kHalf, 1, 3, kUp) == hipErrorInvalidValue);
    CHECK(hipMemcpyToSymbol(HIP_SYMBOL(symbol), host.data(), 8, SIZE_MAX - 3) ==
          hipErrorInvalidValue);
  }
  CHECK(memory.read() == Bytes(256, 0));
  CHECK(host == Bytes(512, 1));
}

TEST_CASE("a small copy or fill is one dispatch, and allocates and maps nothing") {
  test::skipOnStock("maps memory for some");
  const test::DeviceArray<int> memory(64);
  const test::Stream stream = test::makeStream();
  const int value = 3;
  const auto work = [&] {
    REQUIRE_OK(hipMemsetAsync(memory.data(), 0, 128, stream));
    REQUIRE_OK(hipMemcpyAsync(memory.data(), &value, 4, hipMemcpyHostToDevice, stream));
    REQUIRE_OK(hipMemcpyAsync(memory.data() + 32, memory.data(), 128, hipMemcpyDefault, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
  };
  work();
  const HipshotEmulatorCounters counts = test::countDuring(work);
  CHECK(test::dispatchesOf(counts) == 3);
  CHECK(counts.allocations + counts.mappings == 0);
  CHECK(memory.read()[32] == value);
}

TEST_CASE("a stream waits for a word that another stream writes") {
  struct Case {
    unsigned comparison;
    uint32_t operand, mask, before, after;
  };
  const Case wait = GENERATE(Case{hipStreamWaitValueGte, 10, ~0U, 9, 11},
                             Case{hipStreamWaitValueEq, 0x20, 0xf0, 0x12, 0x2f},
                             Case{hipStreamWaitValueAnd, 0x6, ~0U, 0x9, 0x4},
                             Case{hipStreamWaitValueNor, ~1U, ~0U, 1, 2});
  const Kind kind = GENERATE(Kind::Device, Kind::Pinned);
  CAPTURE(wait.comparison, kind);
  const Memory word(kind, Bytes(8));
  const test::DeviceArray<unsigned> order;
  const test::Stream waiter = test::makeStream();
  const test::Stream writer = test::makeStream();
  REQUIRE_OK(hipStreamWriteValue32(writer, word.data, wait.before, 0));
  REQUIRE_OK(hipStreamSynchronize(writer));

  REQUIRE_OK(hipStreamWaitValue32(waiter, word.data, wait.operand, wait.comparison, wait.mask));
  test::appendDigit<<<1, 1, 0, waiter>>>(order.data(), 2);
  test::appendDigit<<<1, 1, 0, writer>>>(order.data(), 1);
  REQUIRE_OK(hipStreamSynchronize(writer));
  CHECK(hipStreamQuery(waiter) == hipErrorNotReady);
  REQUIRE_OK(hipStreamWriteValue32(writer, word.data, wait.after, 0));
  REQUIRE_OK(hipStreamSynchronize(waiter));
  CHECK(order.read()[0] == test::withDigit(1, 2));
}

TEST_CASE("value writes have their own width") {
  const test::DeviceArray<uint32_t> words(std::vector<uint32_t>(4, 9));
  REQUIRE_OK(hipStreamWriteValue32(nullptr, words.data(), 1, 0));
  REQUIRE_OK(hipStreamWriteValue64(nullptr, words.data() + 2, 0x300000002, 0));
  REQUIRE_OK(hipStreamWaitValue64(nullptr, words.data() + 2, 0x300000002, hipStreamWaitValueEq));
  CHECK(words.read() == std::vector<uint32_t>{1, 9, 2, 3});

  uint32_t pageable = 0;
  CHECK(hipStreamWriteValue32(nullptr, &pageable, 1, 0) == hipErrorInvalidValue);
  CHECK(hipStreamWaitValue32(nullptr, words.data(), 1, 4) == hipErrorInvalidValue);
}
