// A module that calls the host as the device library of 2026 does, with phases in place of stacks.

#include <hip/hip_runtime.h>

namespace {

struct Header {
  uint64_t activeLanes;
  uint32_t service;
};

struct Buffer {
  uint32_t* devicePhases;
  uint32_t* hostPhases;
  uint32_t* claims;
  Header* headers;
  uint64_t (*payloads)[64][8];
  uint64_t doorbell;
  uint32_t packets;
};

}  // namespace

// The variable that marks this layout.
static __device__ volatile uint64_t lastRing asm("last_signal_time");

// Each block, of one work-item, asks for memory and writes to it. It never rings the doorbell.
extern "C" __global__ void borrow(unsigned* results) {
  constexpr size_t kBufferArgument = 10;
  constexpr uint32_t kDeviceMemory = 3;
  const Buffer& buffer = *((Buffer* const*)__builtin_amdgcn_implicitarg_ptr())[kBufferArgument];
  const uint32_t packet = buffer.packets - 1 - blockIdx.x;
  const uint32_t bit = 1U << packet % 32;
  if ((atomicOr(&buffer.claims[packet / 32], bit) & bit) != 0) return;
  uint64_t* slots = buffer.payloads[packet][0];
  const auto call = [&](uint64_t address, uint64_t bytes) {
    buffer.headers[packet] = {1, kDeviceMemory};
    slots[0] = address;
    slots[1] = bytes;
    const uint32_t phase = __atomic_load_n(&buffer.devicePhases[packet], __ATOMIC_RELAXED) ^ 1;
    __atomic_store_n(&buffer.devicePhases[packet], phase, __ATOMIC_RELEASE);
    while (__atomic_load_n(&buffer.hostPhases[packet], __ATOMIC_ACQUIRE) != phase) {
      __builtin_amdgcn_s_sleep(1);
    }
    return slots[0];
  };
  const uint64_t address = call(0, 4096);
  auto* word = reinterpret_cast<volatile unsigned*>(address);
  *word = 100 + blockIdx.x + lastRing;
  results[blockIdx.x] = *word;
  call(address, 0);
  atomicAnd(&buffer.claims[packet / 32], ~bit);
}
