#include "machine/svm.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "machine/product.hpp"

namespace hipshot::emulator {
namespace {

using shader::MappedRange;

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kUserSpaceBytes = uint64_t{1} << 47;

[[noreturn]] void fail(int error) { throw std::system_error(error, std::generic_category()); }

MappedRange identical(uint64_t start, uint64_t end) {
  return {start, end - start, reinterpret_cast<std::byte*>(start)};
}

void requirePages(uint64_t address, uint64_t size) {
  if (size == 0 || (address | size) % kPageBytes != 0) fail(EINVAL);
  // Fails if any of the pages does not exist, and touches none.
  if (msync(reinterpret_cast<void*>(address), size, MS_ASYNC) != 0) fail(EFAULT);
}

// The readable mapping of the process that holds `address`, unless it is one of the driver's.
MappedRange ownMappingAround(uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uint64_t start = 0;
    uint64_t end = 0;
    char dash = 0;
    char readable = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> readable;
    if (address < start || address >= end) continue;
    if (readable != 'r' || line.find("/memfd:hipshot-emulator") != std::string::npos) break;
    return identical(start, end);
  }
  return {};
}

bool isAccess(uint32_t type) {
  return type == KFD_IOCTL_SVM_ATTR_ACCESS || type == KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE ||
         type == KFD_IOCTL_SVM_ATTR_NO_ACCESS;
}

// The answer for two runs together.
uint32_t merge(uint32_t type, uint32_t a, uint32_t b) {
  switch (type) {
    case KFD_IOCTL_SVM_ATTR_SET_FLAGS:
    case KFD_IOCTL_SVM_ATTR_CLR_FLAGS: return a & b;
    case KFD_IOCTL_SVM_ATTR_GRANULARITY: return std::min(a, b);
    default:
      if (a == b) return a;
      return isAccess(type) ? uint32_t{KFD_IOCTL_SVM_ATTR_NO_ACCESS}
                            : uint32_t{KFD_IOCTL_SVM_LOCATION_UNDEFINED};
  }
}

}  // namespace

bool SvmRanges::hasXnack() const {
  const std::scoped_lock lock(mutex_);
  return hasXnack_;
}

void SvmRanges::setXnack(bool isOn) {
  const std::scoped_lock lock(mutex_);
  hasXnack_ = isOn;
}

unsigned SvmRanges::gpuWithId(uint32_t id) const {
  if (id - kFirstGpuId >= gpus_) fail(EINVAL);
  return id - kFirstGpuId;
}

void SvmRanges::apply(const kfd_ioctl_svm_attribute& attribute, State& state) const {
  const auto [type, value] = attribute;
  const auto location = [&] {
    if (value != KFD_IOCTL_SVM_LOCATION_SYSMEM && value != KFD_IOCTL_SVM_LOCATION_UNDEFINED) {
      gpuWithId(value);
    }
    return value;
  };
  switch (type) {
    case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC: state.preferredLocation = location(); break;
    case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: state.prefetchLocation = location(); break;
    case KFD_IOCTL_SVM_ATTR_SET_FLAGS: state.flags |= value; break;
    case KFD_IOCTL_SVM_ATTR_CLR_FLAGS: state.flags &= ~value; break;
    case KFD_IOCTL_SVM_ATTR_GRANULARITY: state.granularity = value; break;
    default:
      if (!isAccess(type)) fail(EINVAL);
      state.access[gpuWithId(value)] = type;
  }
}

uint32_t SvmRanges::accessOf(const State& state, unsigned gpu) const {
  if (state.access[gpu] != 0) return state.access[gpu];
  return hasXnack_ ? KFD_IOCTL_SVM_ATTR_ACCESS : KFD_IOCTL_SVM_ATTR_NO_ACCESS;
}

uint32_t SvmRanges::read(const kfd_ioctl_svm_attribute& question, const State& state) const {
  switch (question.type) {
    case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC: return state.preferredLocation;
    case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: return state.prefetchLocation;
    case KFD_IOCTL_SVM_ATTR_SET_FLAGS: return state.flags;
    case KFD_IOCTL_SVM_ATTR_CLR_FLAGS: return ~state.flags;
    case KFD_IOCTL_SVM_ATTR_GRANULARITY: return state.granularity;
    case KFD_IOCTL_SVM_ATTR_ACCESS: return accessOf(state, gpuWithId(question.value));
    default: fail(EINVAL);
  }
}

template <class Edit>
void SvmRanges::change(uint64_t address, uint64_t size, Edit edit) {
  const auto runStartingAt = [this](uint64_t start) {
    return runs_.try_emplace(start, std::prev(runs_.upper_bound(start))->second).first;
  };
  const auto first = runStartingAt(address);
  const auto last = runStartingAt(address + size);
  for (auto run = first; run != last; ++run) edit(run->second);
  for (auto run = first, end = std::next(last); run != end;) {
    const bool isRedundant = run != runs_.begin() && std::prev(run)->second == run->second;
    run = isRedundant ? runs_.erase(run) : std::next(run);
  }
}

void SvmRanges::set(uint64_t address, uint64_t size, Attributes attributes) {
  requirePages(address, size);
  const auto applyAll = [&](State& state) {
    for (const kfd_ioctl_svm_attribute& attribute : attributes) apply(attribute, state);
  };
  State trial;  // A list that is refused changes nothing.
  applyAll(trial);
  const std::scoped_lock lock(mutex_);
  change(address, size, applyAll);
}

void SvmRanges::get(uint64_t address, uint64_t size, Attributes attributes) const {
  requirePages(address, size);
  const std::scoped_lock lock(mutex_);
  for (kfd_ioctl_svm_attribute& attribute : attributes) {
    auto run = runs_.upper_bound(address);
    uint32_t answer = read(attribute, std::prev(run)->second);
    for (; run != runs_.end() && run->first < address + size; ++run) {
      answer = merge(attribute.type, answer, read(attribute, run->second));
    }
    // A GPU's access comes back as the attribute's type.
    (attribute.type == KFD_IOCTL_SVM_ATTR_ACCESS ? attribute.type : attribute.value) = answer;
  }
}

void SvmRanges::forget(uint64_t address, uint64_t size) {
  if (address % kPageBytes != 0 || address >= kUserSpaceBytes || size >= kUserSpaceBytes) return;
  const std::scoped_lock lock(mutex_);
  change(address, (size + kPageBytes - 1) / kPageBytes * kPageBytes,
         [](State& state) { state = {}; });
}

MappedRange SvmRanges::reachableBy(unsigned gpu, uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto isMapped = [gpu](Runs::const_iterator run) {
    return run->second.access[gpu] != 0 && run->second.access[gpu] != KFD_IOCTL_SVM_ATTR_NO_ACCESS;
  };
  if (const State& state = std::prev(runs_.upper_bound(address))->second;
      hasXnack_ && state.access[gpu] == 0) {
    const MappedRange mapping = ownMappingAround(address);
    if (mapping.size == 0) return {};
    change(mapping.address, mapping.size,
           [&](State& touched) { touched.access[gpu] = accessOf(touched, gpu); });
  }
  // The first and the last run are never mapped.
  auto above = runs_.upper_bound(address);
  auto below = std::prev(above);
  if (!isMapped(below)) return {};
  while (isMapped(above)) ++above;
  while (isMapped(std::prev(below))) --below;
  return identical(below->first, above->first);
}

}  // namespace hipshot::emulator
