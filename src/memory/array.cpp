#include "memory/array.hpp"

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "base/handle_table.hpp"
#include "base/utility.hpp"
#include "device/properties.hpp"
#include "memory/allocator.hpp"
#include "memory/sizes.hpp"

namespace hipshot::memory {
namespace {

constinit HandleTable<Array, hipArray_t, HandleKind::Array> handles;

struct LiveArrays {
  std::mutex mutex;
  std::set<Array*> all;
};

void validate(const HIP_ARRAY3D_DESCRIPTOR& shape) {
  TexelFormat{shape.Format, shape.NumChannels}.validate();
  require(
      (shape.Flags & ~(hipArrayLayered | hipArraySurfaceLoadStore | hipArrayTextureGather)) == 0,
      "unknown or unsupported array flags");
  const bool isLayered = (shape.Flags & hipArrayLayered) != 0;
  require(
      shape.Width != 0 && (isLayered ? shape.Depth != 0 : shape.Height != 0 || shape.Depth == 0),
      "an array lacks one of its dimensions");
  require((shape.Flags & hipArrayTextureGather) == 0 || (shape.Height != 0 && shape.Depth == 0),
          "only a 2D array can be gathered from");
}

void validateSize(const HIP_ARRAY3D_DESCRIPTOR& shape, const device::Properties& gpu) {
  if (!gpu.hasImages) return;
  std::span<const int> limits(&gpu.hip.maxTexture1D, 1);
  if (shape.Height != 0) limits = gpu.hip.maxTexture2D;
  if (shape.Depth != 0 && (shape.Flags & hipArrayLayered) == 0) limits = gpu.hip.maxTexture3D;
  const std::array sizes = {shape.Width, shape.Height, shape.Depth};
  for (size_t i = 0; i < limits.size(); ++i) {
    require(std::cmp_less_equal(sizes[i], limits[i]), "the array is larger than a texture can be");
  }
}

}  // namespace

hipArray_t Array::create(device::Device& device, const HIP_ARRAY3D_DESCRIPTOR& descriptor) {
  validate(descriptor);
  validateSize(descriptor, device::propertiesOf(device));
  std::unique_ptr<Array> array(new Array(descriptor));
  array->rowPitch_ = naturalPitch(device, product(descriptor.Width, array->elementBytes()));
  const size_t bytes = product(array->rowPitch_, product(array->rows(), array->slices()));
  array->storage_ = &allocateOnDevice(Kind::Array, device, bytes);
  array->handle_ = handles.insert(array.get());
  auto& live = immortal<LiveArrays>();
  const std::scoped_lock lock(live.mutex);
  live.all.insert(array.get());
  return array.release()->handle_;
}

Array* Array::find(hipArray_const_t handle) { return handles.find(const_cast<hipArray_t>(handle)); }

Image Array::image() const {
  const bool isLayered = (descriptor_.Flags & hipArrayLayered) != 0;
  return {storage_->address,
          format(),
          {descriptor_.Width, descriptor_.Height, descriptor_.Depth},
          rowPitch_,
          isLayered ? Image::Shape::Layered : Image::Shape::Plain};
}

void Array::destroyAllOf(const device::Device& device) {
  std::vector<Array*> arrays;
  {
    auto& live = immortal<LiveArrays>();
    const std::scoped_lock lock(live.mutex);
    std::ranges::copy_if(live.all, back_inserter(arrays),
                         [&](const Array* array) { return array->storage_->device == &device; });
  }
  for (Array* array : arrays) array->destroy();
}

void Array::destroy() {
  const std::unique_ptr<Array> self(this);
  {
    auto& live = immortal<LiveArrays>();
    const std::scoped_lock lock(live.mutex);
    live.all.erase(this);
  }
  handles.erase(handle_);
  release(*storage_);
}

}  // namespace hipshot::memory
