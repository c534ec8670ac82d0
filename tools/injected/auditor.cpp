// Gives a process its HIP runtime. When the program asks for libamdhip64, by a link or by dlopen,
// the loader searches as usual, and the file that it finds is swapped for hipshot's of the same
// ABI. hipshot then gets the ROCr that belongs to the file it replaced. From then on, the first
// runtime and the first ROCr answer every request for another copy.
//
// The dynamic loader runs this library (rtld-audit(7)) under its own lock, in a namespace of its
// own, in every child process too. So it uses libc alone.

#include "auditor.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "elf_library.hpp"
#include "exit_status.hpp"
#include "library_names.hpp"
#include "own_rocr.hpp"
#include "static_tls.hpp"

namespace hipshot::tools::loader {
namespace {

// The copies of one library, such as libamdhip64.so.6 and a Python wheel's libamdhip64-1a2b.so.
struct Family {
  const char* stem;
  const link_map* first = nullptr;  // the copy that is loaded
  long major = 0;
};

constinit Family runtime{"libamdhip64"};
constinit Family rocr{kRocrStem};

// Copied at the start, since a program that sets its title overwrites its environment.
constinit const char* hipshotFolder = "";  // empty on stock
constinit const char* namedStock = "";     // empty on hipshot, and on the program's own stock
constinit const char* libraryPath = "";

constinit bool hasStarted = false;

// The request that the loader is now searching for.
constinit bool isRefused = false;
constinit bool isSwapped = false;

// The swap that gave the process its runtime, or is about to.
constinit Path runtimeFile{};
constinit Path replacedFile{};          // empty if the program has no stock
constinit char* loadersName = nullptr;  // what the loader called the runtime, and will free

constinit Path ownRocrFile{};

const char* copyOfVariable(const char* name) {
  const char* value = std::getenv(name);
  const char* copy = value != nullptr ? strdup(value) : nullptr;
  return copy != nullptr ? copy : "";
}

Family* familyOf(const char* name) {
  if (hasStem(name, runtime.stem)) return &runtime;
  return hasStem(name, rocr.stem) ? &rocr : nullptr;
}

const char* nameOf(const link_map& object) {
  return *object.l_name != '\0' ? object.l_name : program_invocation_name;
}

Path fileOf(const link_map& object) {
  return *object.l_name != '\0' ? formatPath("%s", object.l_name) : executablePath();
}

Path hipshotOfAbi(long abi) { return formatPath("%s/%s.so.%ld", hipshotFolder, runtime.stem, abi); }

bool hasAbi(long abi) { return access(hipshotOfAbi(abi).data(), F_OK) == 0; }

bool isHipshot(const char* file) {
  return access(formatPath("%s/%s", folderOf(file).data(), kAuditorLibrary).data(), F_OK) == 0;
}

bool isLinkedTo(const link_map& asker, const char* name) {
  return ElfLibrary(fileOf(asker).data()).find(DT_NEEDED, name) != nullptr;
}

long abiOfNamedStock() {
  const ElfLibrary library(namedStock);
  const char* soname = library.find(DT_SONAME);
  return soname != nullptr ? majorOf(soname) : 0;
}

// A running program is only told no, since it may go on to ask for the right version.
bool refusesVersion(const Family& family, const char* name, const link_map& asker) {
  const long major = majorOf(name);
  if (major == 0) return false;
  if (family.first != nullptr && family.major != 0 && family.major != major) {
    dprintf(STDERR_FILENO,
            "hipshot: %s needs %s, but the process runs on %s, which has ABI %ld. One process "
            "cannot have both\n",
            nameOf(asker), name, family.first->l_name, family.major);
  } else if (&family == &runtime && *hipshotFolder != '\0' && !hasAbi(major)) {
    dprintf(STDERR_FILENO,
            "hipshot: %s needs %s, and %s lacks that ABI. Use a hipshot that was built against "
            "ROCm %ld\n",
            nameOf(asker), name, hipshotFolder, major);
  } else if (const long abi = &family == &runtime && *namedStock != '\0' ? abiOfNamedStock() : 0;
             abi != 0 && abi != major) {
    dprintf(STDERR_FILENO, "hipshot: %s needs %s, but stock is %s, which has ABI %ld\n",
            nameOf(asker), name, namedStock, abi);
  } else {
    return false;
  }
  if (!hasStarted) _exit(kOwnFailure);
  return isRefused = true;
}

// `file` is the copy that the loader is about to open, and is missing if the search found none.
const char* firstRuntime(const char* file, bool exists, const char* soname, const link_map& asker) {
  if (*namedStock != '\0') {
    runtimeFile = formatPath("%s", namedStock);
    isSwapped = true;
    return runtimeFile.data();
  }
  if (*hipshotFolder == '\0') return exists && isHipshot(file) ? nullptr : file;

  // A program may try each version by dlopen, to learn which one its other libraries use. Where
  // hipshot has a choice of ABIs, such a try succeeds only if it would on stock.
  const long major = majorOf(soname);
  if (!exists && std::ranges::count_if(kAbis, hasAbi) != 1 &&
      (major == 0 || !isLinkedTo(asker, soname))) {
    return file;
  }
  const auto* abi = std::ranges::find_if(
      kAbis, [&](long one) { return major != 0 ? one == major : hasAbi(one); });
  if (abi == kAbis.end()) return nullptr;
  runtimeFile = hipshotOfAbi(*abi);
  replacedFile = formatPath("%s", exists ? file : "");
  isSwapped = true;
  return runtimeFile.data();
}

// The loader aborts if a dependency that is named by its path turns out to be loaded under another.
const char* laterCopy(const Family& family, const char* path, const link_map& asker,
                      unsigned stage) {
  if (stage != LA_SER_ORIG || !isLinkedTo(asker, path)) return family.first->l_name;
  dprintf(STDERR_FILENO,
          "hipshot: %s is linked to %s by its path, so that copy is loaded too. Linked calls "
          "still go to %s\n",
          nameOf(asker), path, family.first->l_name);
  return path;
}

const char* answerName(const char* name, const link_map& asker) {
  const Family* family = familyOf(name);
  if (family != nullptr && refusesVersion(*family, name, asker)) return nullptr;
  // Before the search, so that its $ORIGIN is its own folder.
  if (family == &runtime && runtime.first == nullptr && *namedStock != '\0') return namedStock;
  const bool isHipshotsRocr = family == &rocr && rocr.first == nullptr && &asker == runtime.first;
  if (!isHipshotsRocr || replacedFile[0] == '\0') return name;
  ownRocrFile = findOwnRocr(name, replacedFile.data(), libraryPath);
  return ownRocrFile[0] != '\0' ? ownRocrFile.data() : name;
}

const char* answerPath(const char* path, const link_map& asker, unsigned stage) {
  const Path file =
      *path == '$' ? expandOrigin(path, fileOf(asker).data()) : formatPath("%s", path);
  const ElfLibrary library(file.data());
  // A missing file counts only once the search has come to its last resort, the system's folders.
  if (!library.isValid() && stage != LA_SER_DEFAULT) return path;

  const char* soname = library.find(DT_SONAME);
  if (soname == nullptr) soname = fileNameOf(path);
  const Family* family = familyOf(soname);
  if (family == nullptr) return path;
  if (refusesVersion(*family, soname, asker)) return nullptr;
  if (family->first != nullptr) return laterCopy(*family, path, asker, stage);
  if (family != &runtime) return path;
  const char* answer = firstRuntime(file.data(), library.isValid(), soname, asker);
  return answer == file.data() ? path : answer;
}

// `name` is first what was asked for, and then each file that the search tries. Null passes that
// file over.
const char* answer(const char* name, const link_map& asker, unsigned stage) {
  isSwapped = false;
  if (stage == LA_SER_ORIG) isRefused = false;
  if (isRefused) return nullptr;
  return std::strchr(name, '/') == nullptr ? answerName(name, asker)
                                           : answerPath(name, asker, stage);
}

void noteLoaded(link_map& object) {
  // After a swap in mid-search the loader keeps stock's path, where a debugger would read symbols.
  if (std::exchange(isSwapped, false)) {
    loadersName = std::exchange(object.l_name, runtimeFile.data());
  }
  const ElfLibrary library(object.l_name);
  if (!hasStarted) reserveStaticTls(library.threadLocalBytes());
  const char* soname = library.find(DT_SONAME);
  Family* family = soname != nullptr ? familyOf(soname) : nullptr;
  if (family != nullptr && family->first == nullptr) {
    *family = {family->stem, &object, majorOf(soname)};
  }
}

// A dlopen that fails unloads what it has loaded.
void noteUnloaded(link_map& object) {
  if (object.l_name == runtimeFile.data()) object.l_name = loadersName;
  for (Family* family : {&runtime, &rocr}) {
    if (family->first == &object) family->first = nullptr;
  }
}

}  // namespace
}  // namespace hipshot::tools::loader

namespace loader = hipshot::tools::loader;

// The first version of the interface has all that is used here.
unsigned la_version(unsigned /*newest*/) {
  loader::hipshotFolder = loader::copyOfVariable(loader::kLibrariesVariable);
  loader::namedStock = loader::copyOfVariable(loader::kStockVariable);
  loader::libraryPath = loader::copyOfVariable("LD_LIBRARY_PATH");
  return 1;
}

// An object's cookie starts as the address of its link_map.
char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  return const_cast<char*>(loader::answer(name, *reinterpret_cast<link_map*>(*cookie), flag));
}

unsigned la_objopen(link_map* map, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
  loader::noteLoaded(*map);
  return 0;  // No call is audited, so none is slowed.
}

unsigned la_objclose(uintptr_t* cookie) {
  loader::noteUnloaded(*reinterpret_cast<link_map*>(*cookie));
  return 0;
}

void la_activity(uintptr_t* /*cookie*/, unsigned flag) {
  loader::hasStarted |= flag == LA_ACT_CONSISTENT;
}
