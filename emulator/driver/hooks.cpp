// The preloaded library: stands in for the libc and libdrm calls through which ROCm reaches a GPU.
// Every child process inherits it, so it needs libc alone and does nothing until a GPU is sought.

#include <dirent.h>
#include <dlfcn.h>
#include <drm/amdgpu_drm.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver/driver.hpp"
#include "findings.h"

namespace {

using namespace hipshot::emulator;

std::atomic<Driver*> loadedDriver;
pthread_mutex_t loadMutex = PTHREAD_MUTEX_INITIALIZER;

// The definition that `Hook` hides.
template <auto Hook>
auto next(const char* name) {
  static std::atomic<void*> function;
  if (!function.load()) function = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(Hook)>(function.load());
}

Driver* loadDriver() {
  Dl_info self;
  dladdr(&loadedDriver, &self);
  const char* slash = strrchr(self.dli_fname, '/');
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s%s", slash ? static_cast<int>(slash + 1 - self.dli_fname) : 0,
           self.dli_fname, HIPSHOT_DRIVER_LIBRARY);
  void* library = dlopen(path, RTLD_LAZY);
  void* create = library ? dlsym(library, "hipshotEmulatorCreateDriver") : nullptr;
  if (!create) {
    fprintf(stderr, "hipshot-emulator: %s\n", dlerror());
    _exit(EXIT_FAILURE);
  }
  // As with the real driver, a forked child has none of its parent's queues or memory.
  pthread_atfork(nullptr, nullptr, [] { loadedDriver = nullptr; });
  return reinterpret_cast<decltype(&hipshotEmulatorCreateDriver)>(create)();
}

Driver& driver() {
  if (!loadedDriver) {
    pthread_mutex_lock(&loadMutex);
    if (!loadedDriver) loadedDriver = loadDriver();
    pthread_mutex_unlock(&loadMutex);
  }
  return *loadedDriver;
}

int withErrno(int result) {
  if (result >= 0) return result;
  errno = -result;
  return -1;
}

// The rest of `path` after `prefix`, or null.
const char* after(const char* prefix, const char* path) {
  const size_t length = strlen(prefix);
  return path && strncmp(path, prefix, length) == 0 ? path + length : nullptr;
}

// A render node may be some other GPU's, until the process has sought ours.
bool isSystemFile(const char* path) {
  return after(kKfdFolder, path) || after(kLinkToKfdFolder, path) || after(kPciFolder, path) ||
         after(kLinkToPciBusFolder, path) || after(kModuleStateFile, path) ||
         (after(kRenderNodeFolder, path) && loadedDriver);
}

// C++ streams need a FILE with a real descriptor.
FILE* openSystemFile(const char* path) {
  const int descriptor = withErrno(driver().openSystemFile(path));
  return descriptor < 0 ? nullptr : fdopen(descriptor, "r");
}

int describe(const char* path, struct stat* status) {
  return isSystemFile(path) ? withErrno(driver().describeSystemFile(path, *status))
                            : fstatat(AT_FDCWD, path, status, 0);
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  if (const char* rest = after("/dev/kfd", path); rest && !*rest) {
    return withErrno(driver().openKfd());
  }
  if (const char* minor = after("/dev/dri/renderD", path); minor && loadedDriver) {
    return withErrno(driver().openRenderNode(atoi(minor)));
  }
  va_list arguments;
  va_start(arguments, flags);
  const bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  return next<open>("open")(path, flags, mode);
}

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (Driver* loaded = loadedDriver; loaded && loaded->serves(descriptor, request)) {
    return withErrno(loaded->ioctl(request, argument));
  }
  return next<ioctl>("ioctl")(descriptor, request, argument);
}

int munmap(void* address, size_t size) noexcept {
  if (Driver* loaded = loadedDriver) loaded->forgetPages(address, size);
  return next<munmap>("munmap")(address, size);
}

FILE* fopen(const char* path, const char* mode) {
  return isSystemFile(path) ? openSystemFile(path) : next<fopen>("fopen")(path, mode);
}

FILE* fopen64(const char* path, const char* mode) {
  return isSystemFile(path) ? openSystemFile(path) : next<fopen64>("fopen64")(path, mode);
}

// The headers of glibc before 2.33 define stat inline, as a call of __xstat. Wheels have that.
int statHook(const char* path, struct stat* status) noexcept __asm__("stat");
int oldStatHook(int version, const char* path, struct stat* status) noexcept __asm__("__xstat");

int statHook(const char* path, struct stat* status) noexcept { return describe(path, status); }

int oldStatHook(int /*version*/, const char* path, struct stat* status) noexcept {
  return describe(path, status);
}

// Fortified headers define this one inline too.
char* realpathHook(const char* path, char* resolved) noexcept __asm__("realpath");

char* realpathHook(const char* path, char* resolved) noexcept {
  if (!isSystemFile(path)) {
    // The hidden definition may be glibc's oldest version, which allocates nothing.
    return resolved ? next<realpathHook>("realpath")(path, resolved) : canonicalize_file_name(path);
  }
  char name[PATH_MAX];
  if (withErrno(driver().resolveSystemFile(path, resolved ? resolved : name)) < 0) return nullptr;
  return resolved ? resolved : strdup(name);
}

DIR* opendir(const char* path) {
  if (!isSystemFile(path)) return next<opendir>("opendir")(path);
  DIR* handle = next<opendir>("opendir")("/");
  const int result = handle ? driver().startListing(handle, path) : 0;
  if (result == 0) return handle;
  closedir(handle);
  errno = -result;
  return nullptr;
}

dirent* readdir(DIR* handle) {
  Driver* loaded = loadedDriver;
  const auto entry = loaded ? loaded->nextEntry(handle) : std::nullopt;
  return entry ? *entry : next<readdir>("readdir")(handle);
}

int closedir(DIR* handle) {
  if (Driver* loaded = loadedDriver) loaded->endListing(handle);
  return next<closedir>("closedir")(handle);
}

int drmOpenRender(int minor) { return driver().openRenderNode(minor); }

int amdgpu_device_initialize(int renderNode, uint32_t* major, uint32_t* minor,
                             amdgpu_device_handle* device) {
  *major = 3;
  *minor = 57;
  return driver().findDevice(renderNode, device);
}

int amdgpu_device_deinitialize(amdgpu_device_handle /*device*/) { return 0; }

int amdgpu_device_get_fd(amdgpu_device_handle /*device*/) { return driver().deviceDescriptor(); }

const char* amdgpu_get_marketing_name(amdgpu_device_handle /*device*/) {
  return driver().productName();
}

int amdgpu_query_gpu_info(amdgpu_device_handle /*device*/, amdgpu_gpu_info* info) {
  driver().describeDevice(info);
  return 0;
}

int amdgpu_bo_import(amdgpu_device_handle device, amdgpu_bo_handle_type type, uint32_t dmaBuffer,
                     amdgpu_bo_import_result* result) {
  if (type != amdgpu_bo_handle_type_dma_buf_fd) return -ENOSYS;
  return driver().importBuffer(device, static_cast<int>(dmaBuffer), result);
}

int amdgpu_bo_export(amdgpu_bo_handle buffer, amdgpu_bo_handle_type type, uint32_t* handle) {
  if (type != amdgpu_bo_handle_type_kms) return -ENOSYS;
  *handle = driver().gemHandle(buffer);
  return 0;
}

int amdgpu_bo_set_metadata(amdgpu_bo_handle buffer, amdgpu_bo_metadata* metadata) {
  return driver().setMetadata(buffer, *metadata);
}

int amdgpu_bo_query_info(amdgpu_bo_handle buffer, amdgpu_bo_info* info) {
  return driver().describeBuffer(buffer, info);
}

int amdgpu_bo_va_op(amdgpu_bo_handle buffer, uint64_t offset, uint64_t size, uint64_t address,
                    uint64_t /*flags*/, uint32_t operation) {
  if (operation == AMDGPU_VA_OP_MAP) return driver().mapBuffer(buffer, offset, size, address);
  if (operation != AMDGPU_VA_OP_UNMAP) return -ENOSYS;
  driver().unmapBuffer(buffer, address);
  return 0;
}

// Only for host memory shared between processes as a DMA buffer, which is not emulated.
int amdgpu_bo_cpu_map(amdgpu_bo_handle /*buffer*/, void** /*address*/) { return -ENOSYS; }

int amdgpu_bo_free(amdgpu_bo_handle buffer) {
  driver().releaseBuffer(buffer);
  return 0;
}

void hipshotEmulatorCounters(HipshotEmulatorCounters* counters) {
  *counters = loadedDriver ? driver().counters() : HipshotEmulatorCounters{};
}

bool hipshotEmulatorTakeFinding(char* text, size_t capacity) {
  return loadedDriver && driver().takeFinding(text, capacity);
}

void hipshotEmulatorHostReads(const void* address, size_t bytes) {
  if (loadedDriver) driver().noteHostRead(address, bytes);
}

}  // extern "C"
