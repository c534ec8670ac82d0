#include "code/comgr.hpp"

#include <amd_comgr/amd_comgr.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "base/rocm_library.hpp"
#include "code/target.hpp"

namespace hipshot::code {
namespace {

// What went wrong, without saying what comgr was wanted for.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void* symbolOf(const char* name) {
  static void* const library = openRocmLibrary("libamd_comgr.so", {3, 2});
  if (library == nullptr) throw Failure("neither libamd_comgr.so.3 nor .2 can be loaded");
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) throw Failure(fmt::format("it lacks {}", name));
  return symbol;
}

// The header gives the prototypes, which are the same in both versions.
#define COMGR(name) reinterpret_cast<decltype(&amd_comgr_##name)>(symbolOf("amd_comgr_" #name))

void checkComgr(amd_comgr_status_t status, const char* cause = "one of its calls fails") {
  if (status != AMD_COMGR_STATUS_SUCCESS) throw Failure(cause);
}

// Version 3 renumbered these, and the comgr in use need not be the header's.
struct Numbers {
  static Numbers inUse() {
    size_t major = 0;
    size_t minor = 0;
    COMGR(get_version)(&major, &minor);
    if (major == 2) return {.hip = 4, .compile = 2, .generateCode = 6, .link = 9};
    if (major == 3) return {.hip = 3, .compile = 2, .generateCode = 4, .link = 7};
    throw Failure(fmt::format("it has version {}, and 2 or 3 is needed", major));
  }

  int hip;
  int compile;
  int generateCode;
  int link;
};

template <class Handle>
class Owned {
 public:
  explicit Owned(amd_comgr_status_t (*destroy)(Handle)) : destroy_(destroy) {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (value.handle != 0) destroy_(value);
  }

  Handle value{};

 private:
  amd_comgr_status_t (*destroy_)(Handle);
};

// The inputs or the outputs of a step.
class Files {
 public:
  Files() { checkComgr(COMGR(create_data_set)(&set_.value)); }

  amd_comgr_data_set_t handle() const { return set_.value; }

  void add(amd_comgr_data_kind_t kind, const SourceFile& source) const {
    Owned file(COMGR(release_data));
    checkComgr(COMGR(create_data)(kind, &file.value));
    checkComgr(COMGR(set_data)(file.value, source.text.size(), textOf(source.text).data()));
    checkComgr(COMGR(set_data_name)(file.value, source.name));
    checkComgr(COMGR(data_set_add)(handle(), file.value));
  }

  OwnedBytes first(amd_comgr_data_kind_t kind) const {
    Owned file(COMGR(release_data));
    checkComgr(COMGR(action_data_get_data)(handle(), kind, 0, &file.value));
    size_t size = 0;
    checkComgr(COMGR(get_data)(file.value, &size, nullptr));
    OwnedBytes contents(size);
    checkComgr(COMGR(get_data)(file.value, &size, reinterpret_cast<char*>(contents.data.get())));
    return contents;
  }

 private:
  Owned<amd_comgr_data_set_t> set_{COMGR(destroy_data_set)};
};

OwnedBytes compile(std::span<const SourceFile> sources, const device::Isa& gpu) {
  const Numbers numbers = Numbers::inUse();
  Owned action(COMGR(destroy_action_info));
  checkComgr(COMGR(create_action_info)(&action.value));
  checkComgr(COMGR(action_info_set_isa_name)(action.value, gpu.name.c_str()),
             "it does not know the GPU");
  checkComgr(COMGR(action_info_set_language)(action.value, amd_comgr_language_t(numbers.hip)));
  checkComgr(COMGR(action_info_set_logging)(action.value, true));
  const auto run = [&](int step, std::vector<const char*> options, const Files& from,
                       const Files& to) {
    checkComgr(COMGR(action_info_set_option_list)(action.value, options.data(), options.size()));
    if (COMGR(do_action)(amd_comgr_action_kind_t(step), action.value, from.handle(), to.handle()) !=
        AMD_COMGR_STATUS_SUCCESS) {
      throw Failure(std::string(textOf(to.first(AMD_COMGR_DATA_KIND_LOG).bytes())));
    }
  };

  const Files texts;
  const Files bitcode;
  const Files relocatable;
  const Files executable;
  texts.add(AMD_COMGR_DATA_KIND_SOURCE, sources.front());
  for (const auto& header : sources.subspan(1)) texts.add(AMD_COMGR_DATA_KIND_INCLUDE, header);
  run(numbers.compile, {"-std=c++20", "-O3", "-nogpuinc", "-nogpulib"}, texts, bitcode);
  run(numbers.generateCode, {"-O3", "-nogpulib"}, bitcode, relocatable);
  run(numbers.link, {}, relocatable, executable);
  return executable.first(AMD_COMGR_DATA_KIND_EXECUTABLE);
}

}  // namespace

ObjectFile compileWithComgr(std::span<const SourceFile> sources, const device::Isa& gpu) {
  try {
    return ObjectFile(compile(sources, gpu));
  } catch (const Failure& failure) {
    refuseCode(
        fmt::format("hipshot was built without kernels for {}, and ROCm's comgr cannot "
                    "compile them: {}",
                    gpu.processor, failure.what()));
  }
}

}  // namespace hipshot::code
