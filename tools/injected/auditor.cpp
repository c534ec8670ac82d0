// Keeps a process to one HIP runtime and one ROCr: the first of each that it loads, which is the
// preloaded one, answers every later request for another copy. LD_PRELOAD alone redirects linked
// calls, but not a handle from dlopen.
//
// The dynamic loader runs this library (rtld-audit(7)) under its own lock, in a namespace of its
// own, in every child process too. So it uses libc alone.

#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "exit_status.hpp"
#include "soname.hpp"

namespace {

using hipshot::tools::loader::readSoname;
using hipshot::tools::loader::Soname;

// The copies of one library, such as libamdhip64.so.6 and a Python wheel's libamdhip64-1a2b.so.
struct Family {
  const char* stem;
  std::array<char, PATH_MAX> firstPath{};  // empty until one is loaded
  long major = 0;
};

constinit Family families[] = {{"libamdhip64"}, {"libhsa-runtime64"}};
constinit bool hasStarted = false;
constinit bool isRefused = false;  // the request that the loader is now searching for

Family* familyOf(const char* name) {
  for (Family& family : families) {
    const size_t length = std::strlen(family.stem);
    if (std::strncmp(name, family.stem, length) == 0 &&
        (name[length] == '.' || name[length] == '-')) {
      return &family;
    }
  }
  return nullptr;
}

// 0 if the name has no version.
long majorOf(const char* name) {
  const char* suffix = std::strstr(name, ".so.");
  return suffix != nullptr ? std::strtol(suffix + std::strlen(".so."), nullptr, 10) : 0;
}

const char* nameOf(const link_map& object) {
  return *object.l_name != '\0' ? object.l_name : program_invocation_name;
}

// A running program is only told no, since it may go on to ask for the right version.
bool refusesVersion(const Family& family, const char* name, const link_map& asker) {
  const long major = majorOf(name);
  if (major == 0 || family.major == 0 || major == family.major) return false;
  dprintf(STDERR_FILENO,
          "hipshot: %s needs %s, but runs on %s, which has ABI %ld. The ABIs differ: use a hipshot "
          "that was built against ROCm %ld\n",
          nameOf(asker), name, family.firstPath.data(), family.major, major);
  if (!hasStarted) _exit(hipshot::tools::kOwnFailure);
  return isRefused = true;
}

// The loader aborts if a dependency that is named by its path turns out to have another.
bool isDependencyByPath(const link_map& asker, const char* path) {
  ElfW(Addr) strings = 0;
  for (const ElfW(Dyn)* entry = asker.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  }
  if (strings < asker.l_addr) strings += asker.l_addr;  // A read-only table is not relocated.
  for (const ElfW(Dyn)* entry = asker.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED &&
        std::strcmp(reinterpret_cast<const char*>(strings + entry->d_un.d_val), path) == 0) {
      return true;
    }
  }
  return false;
}

// `name` is first what was asked for, and then each file that the search tries.
const char* fileFor(const char* name, const link_map& asker, unsigned stage) {
  if (stage == LA_SER_ORIG) isRefused = false;
  if (isRefused) return nullptr;
  const char* slash = std::strrchr(name, '/');
  if (slash == nullptr) {
    const Family* family = familyOf(name);
    return family != nullptr && refusesVersion(*family, name, asker) ? nullptr : name;
  }

  // A missing file counts only as the search's last resort, or if its path is yet to be expanded.
  Soname soname;
  if (!readSoname(name, soname) && stage != LA_SER_DEFAULT && std::strchr(name, '$') == nullptr) {
    return name;
  }
  const char* ownName = soname[0] != '\0' ? soname.data() : slash + 1;
  const Family* family = familyOf(ownName);
  if (family == nullptr || family->firstPath[0] == '\0') return name;
  if (refusesVersion(*family, ownName, asker)) return nullptr;
  if (stage == LA_SER_ORIG && isDependencyByPath(asker, name)) {
    dprintf(STDERR_FILENO,
            "hipshot: %s is linked to %s by its path, so that copy is loaded too. Linked calls "
            "still go to %s\n",
            nameOf(asker), name, family->firstPath.data());
    return name;
  }
  return family->firstPath.data();
}

}  // namespace

// The first version of the interface has all that is used here.
unsigned la_version(unsigned /*newest*/) { return 1; }

// An object's cookie starts as the address of its link_map.
char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  return const_cast<char*>(fileFor(name, *reinterpret_cast<const link_map*>(*cookie), flag));
}

unsigned la_objopen(link_map* map, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
  Soname soname;
  Family* family = readSoname(map->l_name, soname) ? familyOf(soname.data()) : nullptr;
  if (family != nullptr && family->firstPath[0] == '\0') {
    std::snprintf(family->firstPath.data(), family->firstPath.size(), "%s", map->l_name);
    family->major = majorOf(soname.data());
  }
  return 0;  // No call is audited, so none is slowed.
}

void la_activity(uintptr_t* /*cookie*/, unsigned flag) { hasStarted |= flag == LA_ACT_CONSISTENT; }
