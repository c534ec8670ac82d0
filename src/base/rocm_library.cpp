#include "base/rocm_library.hpp"

#include <dlfcn.h>
#include <hsa/hsa.h>

#include <vector>

namespace hipshot {
namespace {

// Ends with a slash. A tool may have wrapped hsa_init, but has no reason to wrap this function.
std::string folderOfRocr() {
  Dl_info rocr{};
  if (dladdr(reinterpret_cast<void*>(&hsa_status_string), &rocr) == 0) return "";
  const std::string path = rocr.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace

void* openRocmLibrary(const std::string& name, std::initializer_list<int> versions) {
  std::vector<std::string> sonames;
  for (const int version : versions) sonames.push_back(name + '.' + std::to_string(version));
  const std::string folder = folderOfRocr();

  std::vector<std::pair<std::string, int>> attempts;
  attempts.reserve(3 * sonames.size() + 2);
  for (const std::string& soname : sonames) attempts.emplace_back(soname, RTLD_NOLOAD);
  for (const std::string& soname : sonames) attempts.emplace_back(folder + soname, 0);
  attempts.emplace_back(folder + name, 0);  // PyTorch's wheels drop the version from file names.
  for (const std::string& soname : sonames) attempts.emplace_back(soname, 0);
  for (const auto& [path, mode] : attempts) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | mode)) return library;
  }
  return nullptr;
}

}  // namespace hipshot
