#include "shortage.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace shortage {
namespace {

using Stack = std::vector<void*>;

// A stack that comes up more often than this is a loop whose rounds are alike.
constexpr int kMostOccurrences = 3;

struct Action {
  bool lasts;
  bool hasFailed = false;
  std::map<Stack, int> occurrences;
};

thread_local Action* current = nullptr;
thread_local bool isInside = false;  // The bookkeeping allocates too.

struct Books {
  std::mutex mutex;
  std::set<std::pair<Stack, int>> failed;
  Counts failures{};
  std::unordered_map<uint64_t, Resource> live;
  std::unordered_map<void*, std::string_view> files;  // by return address
};

Books& theBooks() {
  static Books& books = *new Books;
  return books;
}

template <class Use>
auto withBooks(Use use) {
  isInside = true;
  Books& books = theBooks();
  const std::scoped_lock lock(books.mutex);
  const auto result = use(books);
  isInside = false;
  return result;
}

// ROCr's own allocations are not ours to test. The C++ library's count for whoever called it.
bool isTheLibrarys(Books& books, const Stack& stack) {
  const auto fileOf = [&books](void* address) {
    const auto [known, isNew] = books.files.try_emplace(address);
    if (Dl_info info{}; isNew && dladdr(address, &info) != 0) known->second = info.dli_fname;
    return known->second;
  };
  const std::string_view ours = fileOf(reinterpret_cast<void*>(&forgetFailures));
  for (void* address : stack) {
    const std::string_view file = fileOf(address);
    if (file != ours && file.find("libstdc++") == std::string_view::npos) {
      return file.find("libamdhip64") != std::string_view::npos;
    }
  }
  return false;
}

enum class Verdict : uint8_t { Ignore, Count, Fail };

Verdict judge(Resource resource) {
  if (current == nullptr || isInside) return Verdict::Ignore;
  return withBooks([resource](Books& books) {
    Stack stack(64);
    stack.resize(backtrace(stack.data(), static_cast<int>(stack.size())));
    if (!isTheLibrarys(books, stack)) return Verdict::Ignore;
    if (current->hasFailed) return current->lasts ? Verdict::Fail : Verdict::Count;
    const int occurrence = ++current->occurrences[stack];
    if (occurrence > kMostOccurrences || !books.failed.emplace(stack, occurrence).second) {
      return Verdict::Count;
    }
    current->hasFailed = true;
    ++books.failures[resource];
    return Verdict::Fail;
  });
}

void noteMade(Verdict verdict, Resource resource, uint64_t identity) {
  if (verdict != Verdict::Count) return;
  withBooks([=](Books& books) { return books.live.emplace(identity, resource).second; });
}

void noteFreed(uint64_t identity) {
  if (!isInside) withBooks([=](Books& books) { return books.live.erase(identity); });
}

void* allocate(size_t bytes, size_t alignment) {
  const Verdict verdict = judge(HostMemory);
  void* memory = nullptr;
  if (verdict == Verdict::Fail || posix_memalign(&memory, alignment, bytes) != 0) {
    throw std::bad_alloc();
  }
  noteMade(verdict, HostMemory, reinterpret_cast<uint64_t>(memory));
  return memory;
}

void release(void* memory) {
  noteFreed(reinterpret_cast<uint64_t>(memory));
  std::free(memory);
}

#define ROCRS(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

// `made` is where `make` puts a pointer or a handle.
template <class Make>
hsa_status_t create(Resource resource, const void* made, Make make) {
  const Verdict verdict = judge(resource);
  if (verdict == Verdict::Fail) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const hsa_status_t status = make();
  if (status == HSA_STATUS_SUCCESS)
    noteMade(verdict, resource, *static_cast<const uint64_t*>(made));
  return status;
}

}  // namespace

bool during(const std::function<void()>& action, bool lasts) {
  Action state = {lasts};
  current = &state;
  action();
  current = nullptr;
  return state.hasFailed;
}

void forgetFailures() {
  withBooks([](Books& books) { return std::exchange(books.failed, {}).size(); });
}

Counts failures() {
  return withBooks([](Books& books) { return books.failures; });
}

Counts outstanding() {
  return withBooks([](Books& books) {
    Counts counts{};
    for (const auto& [identity, resource] : books.live) ++counts[resource];
    return counts;
  });
}

}  // namespace shortage

using namespace shortage;

// The other forms of these two call them.
void* operator new(size_t bytes) { return allocate(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, std::max(static_cast<size_t>(alignment), sizeof(void*)));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags,
                                          void** memory) {
  return create(DeviceMemory, static_cast<void*>(memory),
                [=] { return ROCRS(hsa_amd_memory_pool_allocate)(pool, bytes, flags, memory); });
}

hsa_status_t hsa_amd_memory_pool_free(void* memory) {
  noteFreed(reinterpret_cast<uint64_t>(memory));
  return ROCRS(hsa_amd_memory_pool_free)(memory);
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t count, const hsa_agent_t* agents,
                                         const uint32_t* flags, const void* memory) {
  if (judge(DeviceMemory) == Verdict::Fail) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  return ROCRS(hsa_amd_agents_allow_access)(count, agents, flags, memory);
}

hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t bytes,
                                        hsa_amd_memory_type_t type, uint64_t flags,
                                        hsa_amd_vmem_alloc_handle_t* handle) {
  return create(DeviceMemory, handle, [=] {
    return ROCRS(hsa_amd_vmem_handle_create)(pool, bytes, type, flags, handle);
  });
}

hsa_status_t hsa_amd_vmem_handle_release(hsa_amd_vmem_alloc_handle_t handle) {
  noteFreed(handle.handle);
  return ROCRS(hsa_amd_vmem_handle_release)(handle);
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, uint32_t count,
                                   const hsa_agent_t* consumers, uint64_t attributes,
                                   hsa_signal_t* signal) {
  return create(Signal, signal, [=] {
    return ROCRS(hsa_amd_signal_create)(value, count, consumers, attributes, signal);
  });
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  noteFreed(signal.handle);
  return ROCRS(hsa_signal_destroy)(signal);
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t packets, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                              uint32_t privateBytes, uint32_t groupBytes, hsa_queue_t** queue) {
  return create(Queue, static_cast<void*>(queue), [=] {
    return ROCRS(hsa_queue_create)(agent, packets, type, callback, data, privateBytes, groupBytes,
                                   queue);
  });
}

hsa_status_t hsa_queue_destroy(hsa_queue_t* queue) {
  noteFreed(reinterpret_cast<uint64_t>(queue));
  return ROCRS(hsa_queue_destroy)(queue);
}
