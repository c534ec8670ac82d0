// What the preloaded hooks ask of the emulated kernel driver.
//
// The driver lives in a library of its own, which the hooks load when a process first looks for a
// GPU, so that other processes pay neither for it nor for LLVM.
#pragma once

#include <libdrm/amdgpu.h>

#include <cstddef>
#include <cstdint>

#include "counters.h"

namespace hipshot::emulator {

inline constexpr char kTopologyRoot[] = "/sys/devices/virtual/kfd/kfd/topology/";
inline constexpr char kModuleStateFile[] = "/sys/module/amdgpu/initstate";

// Calls that can fail return a negated errno value. Any thread may call any of them.
// Lifetime: never destroyed, because ROCr calls in while the process exits.
class Driver {
 public:
  // These return a descriptor that the caller closes.
  virtual int openKfd() = 0;
  virtual int openRenderNode(int minor) = 0;
  virtual int openSystemFile(const char* path) = 0;

  virtual unsigned topologyNodeCount() const = 0;
  virtual bool serves(int descriptor, unsigned long request) const = 0;
  virtual int ioctl(unsigned long request, void* argument) = 0;
  // The process is unmapping these pages. The driver itself may be the caller.
  virtual void forgetPages(void* address, size_t size) = 0;

  // The parts of libdrm_amdgpu that ROCr uses.
  virtual int findDevice(int renderNode, amdgpu_device_handle* device) = 0;
  virtual int deviceDescriptor() const = 0;
  virtual const char* productName() const = 0;
  virtual void describeDevice(amdgpu_gpu_info* info) const = 0;
  virtual int importBuffer(amdgpu_device_handle device, int dmaBuffer,
                           amdgpu_bo_import_result* result) = 0;
  virtual void releaseBuffer(amdgpu_bo_handle buffer) = 0;
  virtual uint32_t gemHandle(amdgpu_bo_handle buffer) const = 0;
  virtual int setMetadata(amdgpu_bo_handle buffer, const amdgpu_bo_metadata& metadata) = 0;
  virtual int describeBuffer(amdgpu_bo_handle buffer, amdgpu_bo_info* info) const = 0;
  virtual int mapBuffer(amdgpu_bo_handle buffer, uint64_t offset, uint64_t size,
                        uint64_t address) = 0;
  virtual void unmapBuffer(amdgpu_bo_handle buffer, uint64_t address) = 0;

  virtual HipshotEmulatorCounters counters() = 0;
  virtual bool takeFinding(char* text, size_t capacity) = 0;
  virtual void noteHostRead(const void* address, size_t bytes) = 0;

 protected:
  ~Driver() = default;
};

}  // namespace hipshot::emulator

// The driver library's one export. Ends the process with a message if the options are wrong.
extern "C" hipshot::emulator::Driver* hipshotEmulatorCreateDriver();
