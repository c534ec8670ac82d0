// Usage: kpack-split BINARY SEARCH_PATH
//
// Moves the device code of a linked HIP program or library into kpack archives, as ROCm's packaging
// does. BINARY is changed in place, and its bundles must not be compressed. SEARCH_PATH starts at
// its folder; with @GFXARCH@ in it, each target gets an archive of its own.

#include <elf.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "writer.hpp"

namespace {

namespace fs = std::filesystem;
using namespace test::kpack;

template <class T>
T fieldAt(const std::string& file, size_t offset) {
  T value;
  std::memcpy(&value, &file.at(offset + sizeof value - 1) + 1 - sizeof value, sizeof value);
  return value;
}

Elf64_Shdr sectionNamed(const std::string& file, std::string_view name) {
  const auto header = fieldAt<Elf64_Ehdr>(file, 0);
  const auto section = [&](size_t index) {
    return fieldAt<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const size_t names = section(header.e_shstrndx).sh_offset;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    if (name == &file.at(names + section(i).sh_name)) return section(i);
  }
  throw std::runtime_error("the binary has no device code");
}

void writeFile(const fs::path& path, const std::string& bytes) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

// The linker keeps wrappers and bundles in the same order. Each bundle gives way to the reference,
// so the wrappers' pointers stay as they are.
void split(const fs::path& binary, const std::string& searchPath) {
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  constexpr std::string_view kPlaceholder = "@GFXARCH@";
  constexpr size_t kWrapperBytes = 24;
  std::string file = (std::ostringstream() << std::ifstream(binary).rdbuf()).str();
  const std::string name = binary.filename();
  const Elf64_Shdr wrappers = sectionNamed(file, ".hipFatBinSegment");
  size_t end = sectionNamed(file, ".hip_fatbin").sh_offset;
  std::map<std::string, Contents> archives;
  for (uint64_t unit = 0; unit < wrappers.sh_size / kWrapperBytes; ++unit) {
    const size_t bundle = file.find(kMagic, end);
    if (bundle == std::string::npos) throw std::runtime_error("a bundle is compressed, or gone");
    size_t entry = bundle + kMagic.size() + sizeof(uint64_t);
    for (auto left = fieldAt<uint64_t>(file, bundle + kMagic.size()); left > 0; --left) {
      const auto [offset, size, idBytes] = fieldAt<std::array<uint64_t, 3>>(file, entry);
      const std::string id = file.substr(entry + 3 * sizeof(uint64_t), idBytes);
      entry += 3 * sizeof(uint64_t) + idBytes;
      end = std::max(end, bundle + offset + size);
      if (id.starts_with("host")) continue;
      const std::string target = id.substr(id.find("gfx"));
      std::string path = searchPath;
      if (const size_t at = path.find(kPlaceholder); at != std::string::npos) {
        path.replace(at, kPlaceholder.size(), target);
      }
      archives[path][name + '#' + std::to_string(unit)][target] =
          file.substr(bundle + offset, size);
    }
    std::string reference = referenceTo(name, {searchPath});
    reference.resize(end - bundle);
    file.replace(bundle, reference.size(), reference);
    const size_t wrapper = wrappers.sh_offset + unit * kWrapperBytes;
    file.replace(wrapper, 4, "HIPK").replace(wrapper + 16, sizeof unit, littleEndian(unit));
  }
  for (const auto& [path, contents] : archives) {
    writeFile(binary.parent_path() / path, archiveOf(contents));
  }
  writeFile(binary, file);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("give a binary and a search path");
  split(fs::absolute(arguments[1]), arguments[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "kpack-split: %s\n", error.what());
  return 1;
}
