// Arrays, which stock copies with image instructions. A round trip alone would pass with any
// one-to-one addressing, so boxes are also moved about and compared with a model on the host.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "harness.hpp"

namespace {

struct Shape {
  hipExtent extent;  // as hipMalloc3DArray takes it: an unused axis is 0
  unsigned flags = 0;
};

hipExtent countsOf(const hipExtent& extent) {
  return {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)};
}

class Array {
 public:
  Array(const hipChannelFormatDesc& format, const Shape& shape) {
    REQUIRE(hipMalloc3DArray(&handle_, &format, shape.extent, shape.flags) == hipSuccess);
  }
  Array(const Array&) = delete;
  ~Array() { (void)hipFreeArray(handle_); }

  hipArray_t handle() const { return handle_; }

 private:
  hipArray_t handle_ = nullptr;
};

// Packed texels in linear memory.
struct Layout {
  hipExtent counts;
  size_t texelSize;

  size_t size() const { return offset({0, 0, counts.depth}); }
  size_t offset(const hipPos& at) const {
    return ((at.z * counts.height + at.y) * counts.width + at.x) * texelSize;
  }
  hipPitchedPtr pitched(void* bytes) const {
    return {bytes, counts.width * texelSize, counts.width, counts.height};
  }

  void write(const Array& array, void* bytes) const {
    copy({.srcPtr = pitched(bytes), .dstArray = array.handle(), .extent = counts});
  }
  void read(const Array& array, void* bytes) const {
    copy({.srcArray = array.handle(), .dstPtr = pitched(bytes), .extent = counts});
  }
  static void copy(hipMemcpy3DParms parameters) {
    parameters.kind = hipMemcpyDefault;
    REQUIRE(hipMemcpy3D(&parameters) == hipSuccess);
    finishKernels();
  }
};

void randomise(std::span<U8> bytes, U32 seed) {
  std::ranges::generate(bytes, std::minstd_rand(seed));
}

}  // namespace

TEST_CASE("arrays keep their texels, and a copy between them moves just its box") {
  const auto format = GENERATE(hipChannelFormatDesc{8, 0, 0, 0, hipChannelFormatKindSigned},
                               hipChannelFormatDesc{8, 8, 0, 0, hipChannelFormatKindUnsigned},
                               hipChannelFormatDesc{8, 8, 8, 8, hipChannelFormatKindUnsigned},
                               hipChannelFormatDesc{16, 0, 0, 0, hipChannelFormatKindFloat},
                               hipChannelFormatDesc{16, 16, 0, 0, hipChannelFormatKindSigned},
                               hipChannelFormatDesc{16, 16, 16, 16, hipChannelFormatKindUnsigned},
                               hipChannelFormatDesc{32, 0, 0, 0, hipChannelFormatKindFloat},
                               hipChannelFormatDesc{32, 32, 0, 0, hipChannelFormatKindSigned},
                               hipChannelFormatDesc{32, 32, 32, 32, hipChannelFormatKindFloat});
  const auto shape =
      GENERATE(Shape{{301, 0, 0}}, Shape{{37, 21, 0}}, Shape{{13, 10, 7}},
               Shape{{45, 0, 6}, hipArrayLayered}, Shape{{13, 10, 7}, hipArrayLayered});
  CAPTURE(format.x, format.y, format.w, format.f);
  CAPTURE(shape.extent.width, shape.extent.height, shape.extent.depth, shape.flags);
  const Layout layout{countsOf(shape.extent),
                      size_t(format.x + format.y + format.z + format.w) / 8};
  const Array source(format, shape);
  const Array target(format, shape);

  // Stock takes different paths for pageable and for pinned memory.
  std::vector<U8> sourceBytes(layout.size());
  const Shared<U8> targetBytes(layout.size());
  randomise(sourceBytes, 1);
  randomise(targetBytes, 2);
  layout.write(source, sourceBytes.data());
  layout.write(target, targetBytes.data());

  const auto [width, height, depth] = layout.counts;
  const hipPos from{width / 3, height / 3, depth / 3};
  const hipPos to{width / 5, height / 5, depth / 5};
  const hipExtent box = countsOf({width / 2, height / 2, depth / 2});
  Layout::copy({.srcArray = source.handle(),
                .srcPos = from,
                .dstArray = target.handle(),
                .dstPos = to,
                .extent = box});
  for (size_t z = 0; z < box.depth; ++z) {
    for (size_t y = 0; y < box.height; ++y) {
      std::copy_n(&sourceBytes[layout.offset({from.x, from.y + y, from.z + z})],
                  box.width * layout.texelSize,
                  &targetBytes[layout.offset({to.x, to.y + y, to.z + z})]);
    }
  }

  const Shared<U8> pinned(layout.size());
  std::vector<U8> pageable(layout.size());
  layout.read(source, pinned.data());
  layout.read(target, pageable.data());
  CHECK(std::ranges::equal(pinned, sourceBytes));
  CHECK(std::ranges::equal(pageable, targetBytes));
}
