#include "own_rocr.hpp"

#include <cstring>

#include "elf_library.hpp"

namespace hipshot::tools::loader {
namespace {

// `folders` is a search path, or null. A file of another major version is passed over.
Path search(const char* folders, const char* fileName, long major, const char* stock) {
  for (const char* rest = folders; rest != nullptr && *rest != '\0';) {
    const auto length = static_cast<int>(std::strcspn(rest, ":"));
    const Path path = expandOrigin(formatPath("%.*s/%s", length, rest, fileName).data(), stock);
    const ElfLibrary library(path.data());
    const char* soname = library.find(DT_SONAME);
    if (soname != nullptr && majorOf(soname) == major) return path;
    rest += length + (rest[length] == ':' ? 1 : 0);
  }
  return {};
}

}  // namespace

Path findOwnRocr(const char* name, const char* stock, const char* libraryPath) {
  // The loader's order, and then stock's own folder.
  const ElfLibrary library(stock);
  const char* runPath = library.find(DT_RUNPATH);
  const std::array searchPaths = {runPath == nullptr ? library.find(DT_RPATH) : nullptr,
                                  libraryPath, runPath, "$ORIGIN"};
  // A wheel renames its files, and stock's entries with them.
  const Path bareName = formatPath("%s.so", kRocrStem);
  for (const char* fileName : {library.find(DT_NEEDED, kRocrStem), name, bareName.data()}) {
    if (fileName == nullptr) continue;
    for (const char* folders : searchPaths) {
      const Path path = search(folders, fileName, majorOf(name), stock);
      if (path[0] != '\0') return path;
    }
  }
  return {};
}

}  // namespace hipshot::tools::loader
