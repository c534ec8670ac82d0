// The fuzz targets; --target=NAME chooses one. Refusing an input is fine. Crashing, leaking,
// hanging and throwing anything but the library's error are not.

#include <elf.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "code/buffered_printf.hpp"
#include "code/bundle.hpp"
#include "code/code_object.hpp"
#include "code/elf.hpp"
#include "code/kpack_archive.hpp"
#include "code/metadata.hpp"

namespace {

using namespace hipshot;
using namespace hipshot::code;

void readBundle(Bytes input) {
  static const auto gpu = device::Isa::parse("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-");
  std::ignore = unpack(input, gpu).owned();
}

// The seed has this unit and target.
void readKpack(Bytes input) {
  if (startsWith(input, "KPAK")) {
    KpackArchive(input).extract("split_plugin.so#0", "gfx90a");
  } else {
    std::ignore = KpackReference(input);
  }
}

void readElf(Bytes input) { metadataNotesOf(checkedElf(input)); }

void readMetadata(Bytes input) {
  const MetadataIndex index(std::array{input});
  parsePrintfFormats(index.printfEntries);
  for (const auto& [name, map] : index.kernels) index.describeKernel(name);
}

void readPrintfBuffer(Bytes input) {
  static const PrintfFormats formats = {{0, "%s|%*d|%-8.*f|%llx"}};
  forEachPrinted(input, formats, [](std::string_view, FILE*) {});
}

// What passes our checks must not crash ROCr's loader.
void loadModule(Bytes input) {
  constexpr size_t kMostLoadedBytes = size_t{1} << 22;  // More is legal, but slow.
  device::Device& gpu = device::at(0);
  const Bytes elf = checkedElf(input);
  const auto header = FieldReader(elf).read<Elf64_Ehdr>();
  FieldReader segments(elf, header.e_phoff);
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment = segments.read<Elf64_Phdr>();
    if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > kMostLoadedBytes) return;
  }
  const auto code = makeRef<CodeObject>(gpu, ObjectFile(elf).owned());
  code->allocateManaged();
  const MetadataIndex index(metadataNotesOf(elf));
  for (const auto& [name, map] : index.kernels) code->findKernel(std::string(name));
}

void (*target)(Bytes) = nullptr;

}  // namespace

// ROCr's own queues are known only from GPU memory, where the leak check does not look.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() {
  return "leak:AqlQueue::AqlQueue\nleak:hsa_amd_signal_create\nleak:hsaKmtCreateEvent\n";
}

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  // The two kinds of bundle differ in their seeds.
  const std::map<std::string_view, void (*)(Bytes)> targets = {
      {"--target=bundle", readBundle},     {"--target=compressed", readBundle},
      {"--target=kpack", readKpack},       {"--target=elf", readElf},
      {"--target=metadata", readMetadata}, {"--target=printf", readPrintfBuffer},
      {"--target=module", loadModule}};
  for (const char* argument : std::span(*arguments, *count)) {
    if (const auto found = targets.find(argument); found != targets.end()) target = found->second;
  }
  if (target == nullptr) {
    std::fputs("give --target=bundle, compressed, kpack, elf, metadata, printf or module\n",
               stderr);
    std::exit(2);
  }
  if (target == loadModule) device::all();  // Without a GPU, every input would be refused.
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  try {
    target({data, size});
  } catch (const Error& refusal) {
    if (*refusal.what() == '\0') std::abort();
  }
  return 0;
}
