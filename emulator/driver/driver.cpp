// The kernel driver: turns ROCr's ioctls and libdrm calls into changes of the emulated GPUs.

#include "driver/driver.hpp"

#include <drm/amdgpu_drm.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/kfd_ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <deque>
#include <span>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "driver/exit_reports.hpp"
#include "driver/topology.hpp"
#include "engines/aql_queue.hpp"
#include "engines/gpu.hpp"
#include "engines/hostile_queue.hpp"
#include "engines/scheduler.hpp"
#include "engines/sdma_queue.hpp"

// libdrm leaves this type opaque. It is a buffer as one GPU has imported it.
struct amdgpu_bo {
  hipshot::emulator::Gpu& gpu;
  std::shared_ptr<hipshot::emulator::Buffer> buffer;
};

namespace hipshot::emulator {
namespace {

// Headers older than Linux 6.4 lack this request.
struct ExportDmabufArguments {
  uint64_t handle;
  uint32_t flags;
  uint32_t dmabuf_fd;  // NOLINT(readability-identifier-naming): the kernel's name
};
constexpr auto kExportDmabuf = AMDKFD_IOWR(0x24, ExportDmabufArguments);

constexpr uint64_t kApertureBytes = uint64_t{1} << 32;

[[noreturn]] void fail(int error) { throw std::system_error(error, std::generic_category()); }

int orErrno(int descriptor) { return descriptor < 0 ? -errno : descriptor; }

class EmulatedDriver final : public Driver {
 public:
  explicit EmulatedDriver(const Options& options) : system_{options} {
    for (unsigned index = 0; index < options.gpus; ++index)
      gpus_.emplace_back(index, system_, file_);
  }

  int openKfd() override { return kfd_ = duplicateMemoryFile(); }

  int openRenderNode(int minor) override {
    const size_t index = minor - kFirstRenderMinor;
    if (index >= gpus_.size()) return -ENOENT;
    const int descriptor = duplicateMemoryFile();
    const auto lock = scheduler_.pause();
    renderNodes_[descriptor] = &gpus_[index];
    return descriptor;
  }

  int openSystemFile(const char* path) override { return sysfs_.open(path); }

  int describeSystemFile(const char* path, struct stat& status) const override {
    return sysfs_.describe(path, status);
  }

  int resolveSystemFile(const char* path, char* resolved) const override {
    return sysfs_.resolve(path, resolved);
  }

  int startListing(DIR* handle, const char* path) override {
    return sysfs_.startListing(handle, path);
  }

  std::optional<dirent*> nextEntry(DIR* handle) override { return sysfs_.nextEntry(handle); }
  void endListing(DIR* handle) override { sysfs_.endListing(handle); }

  bool serves(int descriptor, unsigned long request) const override {
    return (descriptor == kfd_ && _IOC_TYPE(request) == AMDKFD_IOCTL_BASE) ||
           (descriptor == file_.descriptor() && request == DRM_IOCTL_AMDGPU_GEM_MMAP);
  }

  int ioctl(unsigned long request, void* argument) override {
    try {
      if (request == DRM_IOCTL_AMDGPU_GEM_MMAP) {
        auto& gem = *static_cast<drm_amdgpu_gem_mmap*>(argument);
        gem.out.addr_ptr = gem.in.handle * MemoryFile::kAlignment;
        return 0;
      }
      // The size bits of a request differ between versions of ROCr.
      return serveKfd(_IOC_NR(request), {argument});
    } catch (const std::system_error& error) {
      return -error.code().value();
    } catch (const std::bad_alloc&) {
      return -ENOMEM;
    }
  }

  void forgetPages(void* address, size_t size) override {
    system_.svm.forget(reinterpret_cast<uint64_t>(address), size);
  }

  int findDevice(int renderNode, amdgpu_device_handle* device) override {
    const auto lock = scheduler_.pause();
    const auto node = renderNodes_.find(renderNode);
    if (node == renderNodes_.end()) return -ENODEV;
    *device = reinterpret_cast<amdgpu_device_handle>(node->second);
    return 0;
  }

  int deviceDescriptor() const override { return file_.descriptor(); }
  const char* productName() const override { return gpus_.front().product.name; }

  void describeDevice(amdgpu_gpu_info* info) const override {
    *info = {};
    info->family_id = gpus_.front().product.family;
    info->ids_flags = system_.options.apu ? AMDGPU_IDS_FLAGS_FUSION : 0;
    info->gpu_counter_freq = 1'000'000 / kNanosecondsPerTick;  // kHz
  }

  int importBuffer(amdgpu_device_handle device, int dmaBuffer,
                   amdgpu_bo_import_result* result) override {
    try {
      const ShareInfo info = MemoryFile::describe(dmaBuffer);
      const auto lock = scheduler_.pause();
      const auto own =
          info.process == getpid() ? allocations_.find(info.fileOffset) : allocations_.end();
      const auto buffer = own != allocations_.end() ? own->second.buffer : file_.import(dmaBuffer);
      *result = {new amdgpu_bo{*reinterpret_cast<Gpu*>(device), buffer}, buffer->size};
      return 0;
    } catch (const std::system_error& error) {
      return -error.code().value();
    }
  }

  void releaseBuffer(amdgpu_bo_handle imported) override { delete imported; }

  uint32_t gemHandle(amdgpu_bo_handle imported) const override {
    return imported->buffer->fileOffset / MemoryFile::kAlignment;
  }

  int setMetadata(amdgpu_bo_handle imported, const amdgpu_bo_metadata& metadata) override {
    if (metadata.size_metadata > sizeof metadata.umd_metadata) return -EINVAL;
    return file_.writeMetadata(*imported->buffer, std::as_bytes(std::span(&metadata, 1))) ? 0
                                                                                          : -EIO;
  }

  int describeBuffer(amdgpu_bo_handle imported, amdgpu_bo_info* info) const override {
    *info = {};
    info->alloc_size = imported->buffer->size;
    const auto metadata = std::as_writable_bytes(std::span(&info->metadata, 1));
    return file_.readMetadata(*imported->buffer, metadata) ? 0 : -EIO;
  }

  int mapBuffer(amdgpu_bo_handle imported, uint64_t offset, uint64_t size,
                uint64_t address) override {
    const Buffer& buffer = *imported->buffer;
    if (offset > buffer.size || size > buffer.size - offset) return -EINVAL;
    const auto lock = scheduler_.pause();
    ++system_.counters.mappings;
    imported->gpu.memory.map({address, size, buffer.host + offset}, imported->buffer);
    return 0;
  }

  void unmapBuffer(amdgpu_bo_handle imported, uint64_t address) override {
    const auto lock = scheduler_.pause();
    imported->gpu.unmap(address);
  }

  HipshotEmulatorCounters counters() override {
    const auto lock = scheduler_.pause();
    HipshotEmulatorCounters counters = system_.counters;
    for (const Gpu& gpu : gpus_) counters.liveDeviceBytes += gpu.vramInUse;
    counters.liveEvents = system_.events.count();
    return counters;
  }

  bool takeFinding(char* text, size_t capacity) override {
    const auto lock = scheduler_.pause();
    const auto finding = system_.checker ? system_.checker->findings.take() : std::nullopt;
    if (finding) snprintf(text, capacity, "%s", finding->c_str());
    return finding.has_value();
  }

  // Memory that no GPU has at the same address is pinned, and the emulator uses the host's pages.
  void noteHostRead(const void* address, size_t bytes) override {
    if (!system_.checker) return;
    const auto lock = scheduler_.pause();
    const auto number = reinterpret_cast<uint64_t>(address);
    const auto* host = static_cast<const std::byte*>(address);
    for (Gpu& gpu : gpus_) {
      if (const std::byte* mapped = gpu.memory.locate<std::byte>(number)) host = mapped;
    }
    system_.checker->accesses.checkHostRead(number, host, bytes);
  }

 private:
  // Becomes a reference to whichever structure a handler takes.
  struct Argument {
    template <class T>
    operator T&() const {
      return *static_cast<T*>(pointer);
    }
    void* pointer;
  };

  struct Allocation {
    // What it takes of this process's system memory.
    uint64_t hostBytes() const {
      constexpr uint32_t kSystem = KFD_IOC_ALLOC_MEM_FLAGS_GTT | KFD_IOC_ALLOC_MEM_FLAGS_USERPTR;
      return (flags & kSystem) != 0 && buffer->imported < 0 ? buffer->size : 0;
    }

    std::shared_ptr<Buffer> buffer;
    uint64_t address;  // on every GPU that maps it; zero for the virtual memory API
    Gpu* vramOwner;    // null for system memory, and for what is imported
    uint32_t gpuId;
    uint32_t flags;
  };

  // The sharing calls of AMD's own kernel driver, which ROCr prefers. Linux's headers lack them.
  static constexpr unsigned kIpcImport = 0x80;
  static constexpr unsigned kIpcExport = 0x81;

  struct IpcName {
    int32_t process;
    int32_t file;
    uint64_t fileOffset;
  };

  struct IpcExportArguments {
    uint64_t handle;
    IpcName name;
    uint32_t gpuId;
    uint32_t flags;
  };

  struct IpcImportArguments {
    uint64_t handle;
    uint64_t address;
    uint64_t mmapOffset;
    IpcName name;
    uint32_t gpuId;
    uint32_t flags;
  };

  int duplicateMemoryFile() const { return orErrno(fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0)); }

  // Events and clocks are on the paths that get timed, and do not stop the queues.
  int serveKfd(unsigned number, Argument argument) {
    Events& events = system_.events;
    const uint32_t& eventId = argument;
    switch (number) {
      case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): return events.create(argument);
      case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): return events.destroy(eventId);
      case _IOC_NR(AMDKFD_IOC_SET_EVENT): return events.fire(eventId);
      case _IOC_NR(AMDKFD_IOC_RESET_EVENT): return events.reset(eventId);
      case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS): return events.wait(argument);
      case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): readClocks(argument); return 0;
      default: servePaused(number, argument); return 0;
    }
  }

  void servePaused(unsigned number, Argument argument) {
    const auto lock = scheduler_.pause();
    switch (number) {
      case _IOC_NR(AMDKFD_IOC_GET_VERSION): return getVersion(argument);
      case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW): return getApertures(argument);
      case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG): return getTileConfig(argument);
      case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): return setXnackMode(argument);
      case _IOC_NR(AMDKFD_IOC_SVM): return serveSvm(argument);
      case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY): return getAvailableMemory(argument);
      case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): return allocate(argument);
      case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU): return release(argument);
      case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU): return map(argument);
      case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): return unmap(argument);
      case _IOC_NR(kExportDmabuf): return exportBuffer(argument);
      case _IOC_NR(AMDKFD_IOC_GET_DMABUF_INFO): return describeShare(argument);
      case _IOC_NR(AMDKFD_IOC_IMPORT_DMABUF): return importShare(argument);
      case kIpcExport: return exportByName(argument);
      case kIpcImport: return importByName(argument);
      case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return createQueue(argument);
      case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE): return updateQueue(argument);
      case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): return destroyQueue(argument);
      case _IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS): return makeCooperative(argument);
      // These configure hardware that has no counterpart here.
      case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
      case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
      case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
      case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
      case _IOC_NR(AMDKFD_IOC_SET_CU_MASK): return;
      default: fail(ENOTTY);
    }
  }

  Gpu& gpuWithId(uint32_t id) {
    if (id - kFirstGpuId >= gpus_.size()) fail(EINVAL);
    return gpus_[id - kFirstGpuId];
  }

  // The GPUs that a map or unmap request lists.
  template <class Arguments>
  static std::span<const uint32_t> gpuIds(const Arguments& arguments) {
    return {reinterpret_cast<const uint32_t*>(arguments.device_ids_array_ptr), arguments.n_devices};
  }

  Allocation& allocationWithHandle(uint64_t handle) {
    const auto found = allocations_.find(handle);
    if (found == allocations_.end()) fail(EINVAL);
    return found->second;
  }

  Queue& queueWithId(uint32_t id) {
    Queue* queue = scheduler_.find(id);
    if (!queue) fail(EINVAL);
    return *queue;
  }

  // 1.14 brought event ages and 1.15 the virtual memory API.
  static void getVersion(kfd_ioctl_get_version_args& version) { version = {1, 16}; }

  static void readClocks(kfd_ioctl_get_clock_counters_args& clocks) {
    clocks.system_clock_counter = clocks.cpu_clock_counter = nanosecondsNow();
    clocks.gpu_clock_counter = clocks.system_clock_counter / kNanosecondsPerTick;
    clocks.system_clock_freq = 1'000'000'000;
  }

  void getApertures(kfd_ioctl_get_process_apertures_new_args& arguments) const {
    auto* apertures =
        reinterpret_cast<kfd_process_device_apertures*>(arguments.kfd_process_device_apertures_ptr);
    const size_t room = std::exchange(arguments.num_of_nodes, gpus_.size());
    for (size_t i = 0; i < std::min(room, gpus_.size()); ++i) {
      // With all of user space open to the GPU, ROCr takes addresses from plain mmap.
      apertures[i] = {.lds_base = shader::kLdsAperture,
                      .lds_limit = shader::kLdsAperture + kApertureBytes - 1,
                      .scratch_base = shader::kScratchAperture,
                      .scratch_limit = shader::kScratchAperture + kApertureBytes - 1,
                      .gpuvm_base = 0x10000,
                      .gpuvm_limit = (uint64_t{1} << 47) - 1,
                      .gpu_id = gpus_[i].id()};
    }
  }

  static void getTileConfig(kfd_ioctl_get_tile_config_args& config) {
    config.num_tile_configs = config.num_macro_tile_configs = 0;
    config.gb_addr_config = 0x545;
  }

  // A negative mode is a query. RDNA cannot retry an access.
  void setXnackMode(kfd_ioctl_set_xnack_mode_args& mode) {
    if (mode.xnack_enabled > 0 && gpus_.front().product.isRdna()) fail(EPERM);
    if (mode.xnack_enabled >= 0) system_.svm.setXnack(mode.xnack_enabled != 0);
    mode.xnack_enabled = system_.svm.hasXnack() ? 1 : 0;
  }

  void serveSvm(kfd_ioctl_svm_args& arguments) {
    const uint64_t address = arguments.start_addr;
    for (const Gpu& gpu : gpus_) {
      if (gpu.memory.hasBufferIn(address, arguments.size)) fail(EADDRINUSE);
    }
    const SvmRanges::Attributes attributes(&arguments.attrs[0], arguments.nattr);
    if (arguments.op == KFD_IOCTL_SVM_OP_GET_ATTR) {
      return system_.svm.get(address, arguments.size, attributes);
    }
    ++system_.counters.mappings;
    system_.svm.set(address, arguments.size, attributes);
  }

  // On an APU, pinned memory and that of every GPU come out of one share of the host's.
  uint64_t availableBytes(const Gpu& gpu) const {
    uint64_t used = gpu.vramInUse;
    if (system_.options.apu) {
      used = system_.counters.liveHostBytes;
      for (const Gpu& any : gpus_) used += any.vramInUse;
    }
    return deviceBytes_ - std::min(used, deviceBytes_);
  }

  void getAvailableMemory(kfd_ioctl_get_available_memory_args& arguments) {
    arguments.available = availableBytes(gpuWithId(arguments.gpu_id));
  }

  std::shared_ptr<Buffer> bufferFor(const Gpu& gpu,
                                    const kfd_ioctl_alloc_memory_of_gpu_args& arguments) {
    if ((arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL) != 0) return gpu.doorbells;
    // For pinned pages, the offset comes in as their address on the host.
    return (arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) != 0
               ? file_.pin(arguments.mmap_offset, arguments.size)
               : file_.allocate(arguments.size);
  }

  void allocate(kfd_ioctl_alloc_memory_of_gpu_args& arguments) {
    ++system_.counters.allocations;
    Gpu& gpu = gpuWithId(arguments.gpu_id);
    const bool isVram = (arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) != 0;
    if (isVram && arguments.size > availableBytes(gpu)) fail(ENOMEM);
    const auto buffer = bufferFor(gpu, arguments);
    allocations_[buffer->fileOffset] = {buffer, arguments.va_addr, isVram ? &gpu : nullptr,
                                        arguments.gpu_id, arguments.flags};
    if (isVram) gpu.vramInUse += arguments.size;
    system_.counters.liveHostBytes += allocations_[buffer->fileOffset].hostBytes();
    if ((arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_COHERENT) == 0) {
      buffer->coherence = isVram ? Coherence::CoarseDevice : Coherence::CoarseHost;
    }
    buffer->isExecutable = (arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE) != 0;
    arguments.handle = arguments.mmap_offset = buffer->fileOffset;
  }

  void release(kfd_ioctl_free_memory_of_gpu_args& arguments) {
    const Allocation& allocation = allocationWithHandle(arguments.handle);
    for (Gpu& gpu : gpus_) gpu.unmap(allocation.address);
    if (allocation.vramOwner) allocation.vramOwner->vramInUse -= allocation.buffer->size;
    system_.counters.liveHostBytes -= allocation.hostBytes();
    allocations_.erase(arguments.handle);
  }

  void map(kfd_ioctl_map_memory_to_gpu_args& arguments) {
    ++system_.counters.mappings;
    const auto& [buffer, address, owner, gpuId, flags] = allocationWithHandle(arguments.handle);
    if (address == 0) fail(EINVAL);
    if (buffer->imported >= 0) {
      void* forHost = reinterpret_cast<void*>(address);
      mremap(buffer->host, 0, buffer->size, MREMAP_MAYMOVE | MREMAP_FIXED, forHost);
      if ((flags & KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC) == 0) mprotect(forHost, buffer->size, PROT_NONE);
    }
    for (const uint32_t id : gpuIds(arguments)) {
      gpuWithId(id).memory.map({address, buffer->size, buffer->host}, buffer);
    }
    arguments.n_success = arguments.n_devices;
  }

  void unmap(kfd_ioctl_unmap_memory_from_gpu_args& arguments) {
    const uint64_t address = allocationWithHandle(arguments.handle).address;
    for (const uint32_t id : gpuIds(arguments)) gpuWithId(id).unmap(address);
    arguments.n_success = arguments.n_devices;
  }

  void exportBuffer(ExportDmabufArguments& arguments) {
    const Allocation& allocation = allocationWithHandle(arguments.handle);
    arguments.dmabuf_fd = file_.share(*allocation.buffer, allocation.gpuId, allocation.flags);
  }

  static void describeShare(kfd_ioctl_get_dmabuf_info_args& arguments) {
    const ShareInfo info = MemoryFile::describe(static_cast<int>(arguments.dmabuf_fd));
    arguments.size = info.size;
    arguments.metadata_size = 0;
    arguments.gpu_id = info.gpuId;
    arguments.flags = info.flags;
  }

  // Returns the new allocation's handle.
  uint64_t adopt(int share, uint64_t address) {
    const ShareInfo info = MemoryFile::describe(share);
    const auto buffer = file_.import(share);
    allocations_[buffer->fileOffset] = {buffer, address, nullptr, info.gpuId, info.flags};
    return buffer->fileOffset;
  }

  void importShare(kfd_ioctl_import_dmabuf_args& arguments) {
    arguments.handle = adopt(static_cast<int>(arguments.dmabuf_fd), arguments.va_addr);
  }

  void exportByName(IpcExportArguments& arguments) {
    const Allocation& allocation = allocationWithHandle(arguments.handle);
    if (allocation.buffer->imported >= 0) fail(EINVAL);
    close(file_.share(*allocation.buffer, allocation.gpuId, allocation.flags));
    arguments.name = {getpid(), file_.descriptor(), allocation.buffer->fileOffset};
  }

  // ROCr goes on to map that offset for the host, which map() then puts right.
  void importByName(IpcImportArguments& arguments) {
    const IpcName& name = arguments.name;
    const int share = MemoryFile::openShare(name.process, name.file, name.fileOffset);
    const std::unique_ptr<const int, void (*)(const int*)> closer(
        &share, [](const int* file) { close(*file); });
    arguments.handle = arguments.mmapOffset = adopt(share, arguments.address);
    arguments.flags = 0;
  }

  void createQueue(kfd_ioctl_create_queue_args& arguments) {
    Gpu& gpu = gpuWithId(arguments.gpu_id);
    std::unique_ptr<Queue> queue;
    if (arguments.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL && system_.checker) {
      queue = std::make_unique<HostileQueue>(gpu, arguments);
    } else if (arguments.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) {
      queue = std::make_unique<AqlQueue>(gpu, arguments);
    } else if (arguments.queue_type == KFD_IOC_QUEUE_TYPE_SDMA ||
               arguments.queue_type == KFD_IOC_QUEUE_TYPE_SDMA_XGMI) {
      queue = std::make_unique<SdmaQueue>(gpu, arguments);
    } else {
      fail(EINVAL);
    }
    arguments.queue_id = queue->id();
    arguments.doorbell_offset = queue->doorbellOffset();
    scheduler_.add(std::move(queue));
  }

  void updateQueue(kfd_ioctl_update_queue_args& arguments) {
    queueWithId(arguments.queue_id).setSuspended(arguments.queue_percentage == 0);
  }

  void makeCooperative(kfd_ioctl_alloc_queue_gws_args& arguments) {
    queueWithId(arguments.queue_id).makeCooperative();
  }

  void destroyQueue(kfd_ioctl_destroy_queue_args& arguments) {
    scheduler_.remove(&queueWithId(arguments.queue_id));
  }

  System system_;
  const uint64_t deviceBytes_ = deviceMemoryBytes(system_.options);
  SystemFiles sysfs_{describeMachine(system_.options)};
  std::atomic<int> kfd_ = -1;
  Scheduler scheduler_{system_};

  // Guarded by the scheduler's lock.
  MemoryFile file_;
  std::deque<Gpu> gpus_;
  std::unordered_map<uint64_t, Allocation> allocations_;  // by handle
  std::unordered_map<int, Gpu*> renderNodes_;             // by descriptor, closed ones included
};

}  // namespace
}  // namespace hipshot::emulator

hipshot::emulator::Driver* hipshotEmulatorCreateDriver() {
  using namespace hipshot::emulator;
  try {
    const char* text = getenv(kOptionsVariable);
    const Options options = parseOptions(text ? text : "");
    Driver* driver = new EmulatedDriver(options);
    if (options.strict) failOnFindingsAtExit(*driver);
    if (options.stats) printStatsAtExit(*driver);
    return driver;
  } catch (const std::exception& error) {
    fprintf(stderr, "hipshot-emulator: %s\n", error.what());
    _exit(EXIT_FAILURE);
  }
}
