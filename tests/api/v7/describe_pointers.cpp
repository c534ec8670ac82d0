// Prints what the runtime says about a pointer into each kind of memory, so that two runtimes can
// be compared line by line.

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

constexpr size_t kBytes = size_t{2} << 20;
constexpr size_t kOffset = 4100;

void must(hipError_t result) {
  if (result == hipSuccess) return;
  std::fprintf(stderr, "setting up: %s\n", hipGetErrorName(result));
  std::exit(1);
}

// Addresses and handles differ from one process to the next.
std::string placeOf(const void* address, const char* base) {
  if (address == nullptr) return "null";
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base);
  return offset < kBytes ? "base + " + std::to_string(offset) : "elsewhere";
}

std::string textOf(hipPointer_attribute attribute, uint64_t value, const char* base) {
  switch (attribute) {
    case HIP_POINTER_ATTRIBUTE_CONTEXT:
    case HIP_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case HIP_POINTER_ATTRIBUTE_HOST_POINTER:
    case HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return placeOf(reinterpret_cast<void*>(value), base);
    case HIP_POINTER_ATTRIBUTE_BUFFER_ID: return value != 0 ? "some" : "0";
    default: return std::to_string(value);
  }
}

void show(const char* kind, const char* question, hipError_t result, const std::string& answer) {
  std::printf("%s, %s: %s\n", kind, question,
              result == hipSuccess ? answer.c_str() : hipGetErrorName(result));
}

void describe(const char* kind, void* memory) {
  char* base = static_cast<char*>(memory);
  char* inside = base + kOffset;
  hipPointerAttribute_t all{};
  hipError_t result = hipPointerGetAttributes(&all, inside);
  show(kind, "type", result, std::to_string(all.type));
  show(kind, "device", result, std::to_string(all.device));
  show(kind, "device pointer", result, placeOf(all.devicePointer, base));
  show(kind, "host pointer", result, placeOf(all.hostPointer, base));
  show(kind, "is managed", result, std::to_string(all.isManaged));
  show(kind, "flags", result, std::to_string(all.allocationFlags));

  for (int number = HIP_POINTER_ATTRIBUTE_CONTEXT; number <= HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
       ++number) {
    const auto attribute = static_cast<hipPointer_attribute>(number);
    std::array<uint64_t, 2> value{};
    result = hipPointerGetAttribute(value.data(), attribute, inside);
    show(kind, ("pointer attribute " + std::to_string(number)).c_str(), result,
         textOf(attribute, value[0], base));
  }

  void* start = nullptr;
  size_t bytes = 0;
  result = hipMemGetAddressRange(&start, &bytes, inside);
  show(kind, "range", result, placeOf(start, base) + ", " + std::to_string(bytes) + " bytes");
  unsigned flags = 0;
  result = hipHostGetFlags(&flags, inside);
  show(kind, "host flags", result, std::to_string(flags));
}

void* mappedMemory() {
  const hipMemLocation gpu = {hipMemLocationTypeDevice, 0};
  const hipMemAllocationProp properties = {.type = hipMemAllocationTypePinned, .location = gpu};
  const hipMemAccessDesc access = {gpu, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t physical = nullptr;
  void* memory = nullptr;
  must(hipMemCreate(&physical, kBytes, &properties, 0));
  must(hipMemAddressReserve(&memory, kBytes, 0, nullptr, 0));
  must(hipMemMap(memory, kBytes, 0, physical, 0));
  must(hipMemSetAccess(memory, kBytes, &access, 1));
  return memory;
}

}  // namespace

int main() {
  void* memory = nullptr;
  must(hipMalloc(&memory, kBytes));
  describe("device", memory);
  must(hipExtMallocWithFlags(&memory, kBytes, hipDeviceMallocFinegrained));
  describe("fine-grained", memory);
  must(hipExtMallocWithFlags(&memory, kBytes, hipDeviceMallocUncached));
  describe("uncached", memory);
  must(hipHostMalloc(&memory, kBytes, hipHostMallocPortable));
  describe("pinned", memory);
  must(hipMallocManaged(&memory, kBytes));
  describe("managed", memory);
  must(hipMallocAsync(&memory, kBytes, nullptr));
  describe("pooled", memory);
  describe("mapped", mappedMemory());

  alignas(4096) static std::array<char, kBytes> own;
  describe("pageable", own.data());
  must(hipHostRegister(own.data(), kBytes, hipHostRegisterDefault));
  describe("registered", own.data());
}
