// What the preloaded hooks ask of the emulated kernel driver.
//
// The driver lives in a library of its own, which the hooks load when a process first looks for a
// GPU, so that other processes pay neither for it nor for LLVM.
#pragma once

#include <dirent.h>
#include <libdrm/amdgpu.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "counters.h"

namespace hipshot::emulator {

// Where the driver's files are in sysfs. A render node's folder has its minor number appended.
inline constexpr char kKfdFolder[] = "/sys/devices/virtual/kfd/kfd";
inline constexpr char kLinkToKfdFolder[] = "/sys/class/kfd/kfd";
inline constexpr char kRenderNodeFolder[] = "/sys/class/drm/renderD";
inline constexpr char kModuleStateFile[] = "/sys/module/amdgpu/initstate";

// The GPUs have a PCI domain of their own, so that no real device is taken for one of them. A bus's
// folder has its number appended.
inline constexpr unsigned kPciDomain = 0xa000;
inline constexpr char kPciFolder[] = "/sys/devices/pcia000:00";
inline constexpr char kPciBusFolder[] = "/sys/devices/pcia000:00/pci_bus/a000:";
inline constexpr char kLinkToPciBusFolder[] = "/sys/class/pci_bus/a000:";

// Calls that can fail return a negated errno value. Any thread may call any of them.
// Lifetime: never destroyed, because ROCr calls in while the process exits.
class Driver {
 public:
  // These return a descriptor that the caller closes.
  virtual int openKfd() = 0;
  virtual int openRenderNode(int minor) = 0;
  virtual int openSystemFile(const char* path) = 0;

  // The rest of sysfs, as in SystemFiles.
  virtual int describeSystemFile(const char* path, struct stat& status) const = 0;
  virtual int resolveSystemFile(const char* path, char* resolved) const = 0;
  virtual int startListing(DIR* handle, const char* path) = 0;
  virtual std::optional<dirent*> nextEntry(DIR* handle) = 0;
  virtual void endListing(DIR* handle) = 0;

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
