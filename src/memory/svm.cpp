#include "memory/svm.hpp"

#include <sys/mman.h>

#include <span>
#include <vector>

namespace hipshot::memory::svm {
namespace {

using Attribute = hsa_amd_svm_attribute_pair_t;

// `transfer` is ROCr's setter or getter.
template <class Transfer>
bool exchange(Transfer transfer, const void* address, size_t bytes, std::span<Attribute> list) {
  return transfer(const_cast<void*>(address), bytes, list.data(), list.size()) ==
         HSA_STATUS_SUCCESS;
}

hsa_agent_t agentAt(int location) {
  return location == hipCpuDeviceId ? device::at(0).nearestCpu : device::at(location).agent;
}

int locationOf(uint64_t agent) {
  for (const device::Device* gpu : device::all()) {
    if (gpu->agent.handle == agent) return gpu->ordinal;
  }
  const bool isCpu = agent != 0 && agentInfo<hsa_device_type_t>({agent}, HSA_AGENT_INFO_DEVICE) ==
                                       HSA_DEVICE_TYPE_CPU;
  return isCpu ? hipCpuDeviceId : hipInvalidDeviceId;
}

Attribute attributeFor(hipMemoryAdvise advice, int location) {
  switch (advice) {
    case hipMemAdviseSetReadMostly: return {HSA_AMD_SVM_ATTRIB_READ_MOSTLY, 1};
    case hipMemAdviseUnsetReadMostly: return {HSA_AMD_SVM_ATTRIB_READ_MOSTLY, 0};
    case hipMemAdviseSetPreferredLocation:
      return {HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, agentAt(location).handle};
    case hipMemAdviseUnsetPreferredLocation: return {HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, 0};
    case hipMemAdviseSetAccessedBy:
      return {HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE, agentAt(location).handle};
    case hipMemAdviseUnsetAccessedBy:
      return {HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, agentAt(location).handle};
    case hipMemAdviseSetCoarseGrain:
      return {HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED};
    case hipMemAdviseUnsetCoarseGrain:
      return {HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED};
  }
  fail(hipErrorInvalidValue, "unknown advice");
}

// ROCr answers only once it has found the GPUs.
bool hasFeature(hsa_system_info_t feature) { return !device::all().empty() && systemHas(feature); }

constexpr const char* kRefused = "the driver does not manage that range of host memory";

}  // namespace

bool isSupported() {
  static const bool has = hasFeature(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED);
  return has;
}

bool reachesPageableMemory() {
  static const bool has = hasFeature(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT);
  return has;
}

std::byte* allocate(size_t bytes) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  std::vector<Attribute> access;
  for (const hsa_agent_t gpu : device::allAgents()) {
    access.push_back({HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, gpu.handle});
  }
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(address != MAP_FAILED, hipErrorOutOfMemory, "the process has no room for the memory");
  if (bytes >= kHugePageBytes) madvise(address, bytes, MADV_HUGEPAGE);
  if (!exchange(hsa_amd_svm_attributes_set, address, bytes, access)) {
    munmap(address, bytes);
    fail(hipErrorOutOfMemory, "the driver cannot map the memory for the GPUs");
  }
  return static_cast<std::byte*>(address);
}

void release(std::byte* address, size_t bytes) { munmap(address, bytes); }

void advise(const void* address, size_t bytes, hipMemoryAdvise advice, int location) {
  Attribute attribute = attributeFor(advice, location);
  require(exchange(hsa_amd_svm_attributes_set, address, bytes, {&attribute, 1}), kRefused);
}

// ROCr takes a failure of the query for the prefetch location for an answer, so that one goes last.
Hints hintsOf(const void* address, size_t bytes) {
  std::vector<Attribute> list;
  for (const hsa_agent_t gpu : device::allAgents()) {
    list.push_back({HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpu.handle});
  }
  const size_t gpus = list.size();
  list.insert(list.end(), {{HSA_AMD_SVM_ATTRIB_READ_MOSTLY},
                           {HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG},
                           {HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION}});
  Attribute prefetch = {HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION};
  require(exchange(hsa_amd_svm_attributes_get, address, bytes, list) &&
              exchange(hsa_amd_svm_attributes_get, address, bytes, {&prefetch, 1}),
          kRefused);

  Hints hints = {.isReadMostly = list[gpus].value != 0,
                 .isCoarseGrained = list[gpus + 1].value == HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED,
                 .preferredLocation = locationOf(list[gpus + 2].value),
                 .lastPrefetchLocation = locationOf(prefetch.value)};
  for (const device::Device* gpu : device::all()) {
    if (list[gpu->ordinal].attribute == HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE) {
      hints.accessingGpus |= device::DeviceSet::of(*gpu);
    }
  }
  return hints;
}

Prefetch::Prefetch(const void* address, size_t bytes, int location) {
  const hsa_signal_t mayStart = mayStart_.handle();
  check(hsa_amd_svm_prefetch_async(const_cast<void*>(address), bytes, agentAt(location), 1,
                                   &mayStart, ended_.handle()),
        "prefetch memory");
}

bool Prefetch::endsSoon() {
  constexpr uint64_t kWaitsPerSecond = 5000;
  hsa_signal_store_screlease(mayStart_.handle(), 0);
  return hsa_signal_wait_scacquire(ended_.handle(), HSA_SIGNAL_CONDITION_EQ, 0,
                                   systemTicksPerSecond() / kWaitsPerSecond,
                                   HSA_WAIT_STATE_ACTIVE) == 0;
}

Prefetch::~Prefetch() {
  if (mayStart_.value() != 0) hsa_signal_store_screlease(mayStart_.handle(), 0);
  while (hsa_signal_wait_scacquire(ended_.handle(), HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

}  // namespace hipshot::memory::svm
