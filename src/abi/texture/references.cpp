// The deprecated texture references. Binding one makes a texture object of its present settings,
// and copies the reference, with that object's handle, to its twin in device code.

#include <map>
#include <mutex>

#include "abi/memory/submission.hpp"
#include "abi/memory/texel_formats.hpp"
#include "abi/texture/objects.hpp"
#include "base/utility.hpp"
#include "code/code_object.hpp"
#include "code/module.hpp"
#include "code/variables.hpp"
#include "memory/array.hpp"
#include "memory/sizes.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// A reference as one GPU's code has it.
struct Twin {
  device::Device* device;
  std::byte* address;
};

struct Binding {
  hipTextureObject_t texture = nullptr;
  size_t offset = 0;  // from the texture's start to the address that the program gave
};

struct ModuleReference {
  hipModule_t module;
  Twin twin;
  std::unique_ptr<textureReference> reference;
};

struct References {
  std::mutex mutex;
  std::map<const textureReference*, ModuleReference> ofModules;
  std::map<const std::byte*, Binding> bindings;  // by the twin's address

  Twin twinOf(const textureReference* reference) {
    require(reference != nullptr, "the texture reference is null");
    const std::scoped_lock lock(mutex);
    const auto found = ofModules.find(reference);
    if (found != ofModules.end() && code::findModule(found->second.module) != nullptr) {
      return found->second.twin;
    }
    const std::span<std::byte> variable = code::findVariable(reference, currentDevice());
    require(variable.size() == sizeof *reference, hipErrorInvalidSymbol,
            "device code has no such texture reference");
    return {&currentDevice(), variable.data()};
  }

  Binding exchange(const Twin& twin, const Binding& newer) {
    const std::scoped_lock lock(mutex);
    return std::exchange(bindings[twin.address], newer);
  }
};

References& references() { return immortal<References>(); }

hipTextureDesc samplingOf(const textureReference& reference) {
  hipTextureDesc sampling = {.filterMode = reference.filterMode,
                             .readMode = reference.readMode,
                             .sRGB = reference.sRGB,
                             .normalizedCoords = reference.normalized,
                             .maxAnisotropy = reference.maxAnisotropy,
                             .mipmapLevelBias = reference.mipmapLevelBias};
  std::ranges::copy(reference.addressMode, sampling.addressMode);
  return sampling;
}

// HIP passes references as const, although binding writes to them.
void publish(const textureReference* reference, const Twin& twin, const Binding& binding) {
  const_cast<textureReference*>(reference)->textureObject = binding.texture;
  const Binding older = references().exchange(twin, binding);
  // Kernels that are already launched keep the older binding.
  channel::Channel::synchronizeAll(*twin.device);
  destroyTexture(older.texture);
  stream::Stream::nullOf(*twin.device)
      .run(copyOf(twin.device, twin.address, reference, sizeof *reference, hipMemcpyHostToDevice));
}

void bind(const textureReference* reference, const hipResourceDesc& resource, size_t offset = 0,
          const hipResourceViewDesc* view = nullptr) {
  const Twin twin = references().twinOf(reference);
  publish(reference, twin,
          {createTexture(*twin.device, resource, samplingOf(*reference), view), offset});
}

// A texture starts at an aligned address, so kernels must add this to their coordinates.
size_t misalignmentOf(const void* pointer, size_t* result) {
  const size_t offset = reinterpret_cast<uintptr_t>(pointer) % kTextureAlignment;
  require(offset == 0 || result != nullptr, "the address is not aligned, and no offset is taken");
  if (result != nullptr) *result = offset;
  return offset;
}

void* before(const void* pointer, size_t bytes) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(pointer) - bytes);
}

void bindLinear(size_t* offsetResult, const textureReference* reference, const void* pointer,
                const hipChannelFormatDesc& channels, size_t bytes) {
  const memory::Allocation* allocation = memory::find(pointer);
  require(allocation != nullptr, "HIP knows no memory at that address");
  // The size that HIP's header passes when the program gives none.
  if (bytes == UINT32_MAX) bytes = allocation->bytes - allocation->offsetOf(pointer);
  const size_t offset = misalignmentOf(pointer, offsetResult);
  bind(reference,
       {hipResourceTypeLinear,
        {.linear = {before(pointer, offset), channels, memory::sum(bytes, offset)}}},
       offset);
}

void bindRows(size_t* offsetResult, const textureReference* reference, const void* pointer,
              const hipChannelFormatDesc& channels, size_t width, size_t height, size_t pitch) {
  const size_t offset = misalignmentOf(pointer, offsetResult);
  width = memory::sum(width, offset / formatOf(channels).bytes());
  bind(reference,
       {hipResourceTypePitch2D,
        {.pitch2D = {before(pointer, offset), channels, width, height, pitch}}},
       offset);
}

hipResourceDesc resourceOf(hipArray_const_t array) {
  return {hipResourceTypeArray, {.array = {const_cast<hipArray_t>(array)}}};
}

hipResourceDesc boundResource(const textureReference* reference) {
  return descriptionOf(deref(reference).textureObject).resource;
}

}  // namespace

hipError_t hipGetTextureReference(const textureReference** reference, const void* symbol) {
  return call([&] {
    const textureReference*& result = deref(reference);
    references().twinOf(static_cast<const textureReference*>(symbol));
    result = static_cast<const textureReference*>(symbol);
  });
}

hipError_t hipModuleGetTexRef(textureReference** reference, hipModule_t module, const char* name) {
  return call([&] {
    textureReference*& result = deref(reference);
    require(name != nullptr && *name != '\0', "the name is null or empty");
    const code::CodeObject* code = code::findModule(module);
    require(code != nullptr, hipErrorInvalidHandle, "no module has that handle");
    const std::span<std::byte> variable = code->findVariable(name);
    require(variable.size() == sizeof *result, hipErrorNotFound, "the module has no such texture");

    const std::scoped_lock lock(references().mutex);
    auto& known = references().ofModules;
    std::erase_if(known,
                  [](auto& entry) { return code::findModule(entry.second.module) == nullptr; });
    for (const auto& [address, entry] : known) {
      if (entry.twin.address != variable.data()) continue;
      result = entry.reference.get();
      return;
    }
    auto fresh = std::make_unique<textureReference>(textureReference{
        .readMode = hipReadModeNormalizedFloat,
        .addressMode = {hipAddressModeClamp, hipAddressModeClamp, hipAddressModeClamp},
        .numChannels = 1,
        .format = HIP_AD_FORMAT_FLOAT});
    result = fresh.get();
    known[result] = {module, {&code->device(), variable.data()}, std::move(fresh)};
  });
}

// Binding.

hipError_t hipBindTexture(size_t* offset, const textureReference* reference, const void* pointer,
                          const hipChannelFormatDesc* channels, size_t bytes) {
  return manageMemory([&] { bindLinear(offset, reference, pointer, deref(channels), bytes); });
}

hipError_t hipBindTexture2D(size_t* offset, const textureReference* reference, const void* pointer,
                            const hipChannelFormatDesc* channels, size_t width, size_t height,
                            size_t pitch) {
  return manageMemory(
      [&] { bindRows(offset, reference, pointer, deref(channels), width, height, pitch); });
}

hipError_t hipBindTextureToArray(const textureReference* reference, hipArray_const_t array,
                                 const hipChannelFormatDesc* channels) {
  return manageMemory([&] {
    const hipResourceViewDesc view = {viewFormatOf(formatOf(deref(channels)))};
    bind(reference, resourceOf(array), 0, &view);
  });
}

hipError_t hipTexRefSetAddress(size_t* offset, textureReference* reference, hipDeviceptr_t pointer,
                               size_t bytes) {
  return manageMemory([&] {
    const auto channels = static_cast<unsigned>(deref(reference).numChannels);
    bindLinear(offset, reference, pointer, channelsOf({reference->format, channels}), bytes);
  });
}

hipError_t hipTexRefSetAddress2D(textureReference* reference, const HIP_ARRAY_DESCRIPTOR* shape,
                                 hipDeviceptr_t pointer, size_t pitch) {
  return manageMemory([&] {
    const auto [width, height, channel, channels] = deref(shape);
    bindRows(nullptr, reference, pointer, channelsOf({channel, channels}), width, height, pitch);
  });
}

hipError_t hipTexRefSetArray(textureReference* reference, hipArray_const_t array, unsigned flags) {
  return manageMemory([&] {
    require(flags == HIP_TRSA_OVERRIDE_FORMAT, "the flags must be HIP_TRSA_OVERRIDE_FORMAT");
    bind(reference, resourceOf(array));
    const memory::TexelFormat format = memory::Array::find(array)->format();
    reference->format = format.channel;
    reference->numChannels = static_cast<int>(format.channels);
  });
}

hipError_t hipUnbindTexture(const textureReference* reference) {
  return manageMemory([&] { publish(reference, references().twinOf(reference), {}); });
}

hipError_t hipGetTextureAlignmentOffset(size_t* offset, const textureReference* reference) {
  return call([&] {
    const Twin twin = references().twinOf(reference);
    const std::scoped_lock lock(references().mutex);
    deref(offset) = references().bindings[twin.address].offset;
  });
}

hipError_t hipTexRefGetAddress(hipDeviceptr_t* pointer, const textureReference* reference) {
  return call([&] {
    const hipResourceDesc resource = boundResource(reference);
    require(resource.resType != hipResourceTypeArray, "the reference is bound to an array");
    deref(pointer) = resource.res.linear.devPtr;  // Pitched memory starts with the same member.
  });
}

hipError_t hipTexRefGetArray(hipArray_t* array, const textureReference* reference) {
  return call([&] {
    const hipResourceDesc resource = boundResource(reference);
    require(resource.resType == hipResourceTypeArray, "the reference is not bound to an array");
    deref(array) = resource.res.array.array;
  });
}

// Settings, which take effect at the next binding.

hipError_t hipTexRefSetAddressMode(textureReference* reference, int axis,
                                   hipTextureAddressMode mode) {
  return call([&] {
    require(axis >= 0 && axis < 3, "a texture has three axes");
    deref(reference).addressMode[axis] = mode;
  });
}

hipError_t hipTexRefGetAddressMode(hipTextureAddressMode* mode, const textureReference* reference,
                                   int axis) {
  return call([&] {
    require(axis == 0 || axis == 1, "only the first two axes can be asked for");
    deref(mode) = deref(reference).addressMode[axis];
  });
}

hipError_t hipTexRefSetFilterMode(textureReference* reference, hipTextureFilterMode mode) {
  return call([&] { deref(reference).filterMode = mode; });
}

hipError_t hipTexRefGetFilterMode(hipTextureFilterMode* mode, const textureReference* reference) {
  return call([&] { deref(mode) = deref(reference).filterMode; });
}

hipError_t hipTexRefSetFlags(textureReference* reference, unsigned flags) {
  return call([&] {
    hipTextureDesc sampling{};
    TextureDescription::applyFlags(sampling, flags);
    deref(reference).readMode = sampling.readMode;
    reference->normalized = sampling.normalizedCoords;
    reference->sRGB = sampling.sRGB;
  });
}

hipError_t hipTexRefGetFlags(unsigned* flags, const textureReference* reference) {
  return call([&] { deref(flags) = TextureDescription::flagsOf(samplingOf(deref(reference))); });
}

hipError_t hipTexRefSetFormat(textureReference* reference, hipArray_Format format, int channels) {
  return call([&] {
    deref(reference).format = format;
    reference->numChannels = channels;
  });
}

hipError_t hipTexRefGetFormat(hipArray_Format* format, int* channels,
                              const textureReference* reference) {
  return call([&] {
    deref(format) = deref(reference).format;
    deref(channels) = reference->numChannels;
  });
}

hipError_t hipTexRefSetMaxAnisotropy(textureReference* reference, unsigned most) {
  return call([&] { deref(reference).maxAnisotropy = most; });
}

hipError_t hipTexRefGetMaxAnisotropy(int* most, const textureReference* reference) {
  return call([&] { deref(most) = static_cast<int>(deref(reference).maxAnisotropy); });
}

// A reference has no room for a colour, and ROCr's samplers take none.
hipError_t hipTexRefSetBorderColor(textureReference* reference, float* colour) {
  return call([&] {
    deref(reference);
    require(std::count(&deref(colour), colour + 4, 0.0F) == 4, hipErrorNotSupported,
            "borders are always zero");
  });
}

hipError_t hipTexRefGetBorderColor(float* colour, const textureReference* reference) {
  return call([&] {
    deref(reference);
    std::fill_n(&deref(colour), 4, 0.0F);
  });
}

hipError_t hipTexRefSetMipmapFilterMode(textureReference* reference, hipTextureFilterMode mode) {
  return call([&] { deref(reference).mipmapFilterMode = mode; });
}

hipError_t hipTexRefGetMipmapFilterMode(hipTextureFilterMode* mode,
                                        const textureReference* reference) {
  return call([&] { deref(mode) = deref(reference).mipmapFilterMode; });
}

hipError_t hipTexRefSetMipmapLevelBias(textureReference* reference, float bias) {
  return call([&] { deref(reference).mipmapLevelBias = bias; });
}

hipError_t hipTexRefGetMipmapLevelBias(float* bias, const textureReference* reference) {
  return call([&] { deref(bias) = deref(reference).mipmapLevelBias; });
}

hipError_t hipTexRefSetMipmapLevelClamp(textureReference* reference, float least, float most) {
  return call([&] {
    deref(reference).minMipmapLevelClamp = least;
    reference->maxMipmapLevelClamp = most;
  });
}

hipError_t hipTexRefGetMipmapLevelClamp(float* least, float* most,
                                        const textureReference* reference) {
  return call([&] {
    deref(least) = deref(reference).minMipmapLevelClamp;
    deref(most) = reference->maxMipmapLevelClamp;
  });
}
