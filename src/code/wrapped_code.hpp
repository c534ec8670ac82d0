#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "code/code_object.hpp"

namespace hipshot::code {

// The device code of one fat binary. It is loaded on a GPU when it is first used there.
//
// Threading: any thread may call it. A load holds up only those who need the same code.
class WrappedCode {
 public:
  // Copies `wrapper`, which the compiler passes to __hipRegisterFatBinary. What that points to must
  // stay valid.
  explicit WrappedCode(const void* wrapper);

  CodeObject& on(device::Device& device);
  std::vector<CodeObject*> loaded() const;

  // Every later load binds it.
  void addManaged(const char* name, Ref<ManagedVariable> storage);

 private:
  struct Wrapper {
    static constexpr uint32_t kPlain = 0x48495046;
    static constexpr uint32_t kKpack = 0x4b504948;

    uint32_t magic;
    uint32_t version;
    const void* contents;  // a bundle or code object; or for kKpack, a KpackReference
    uint32_t kpackUnit;
  };

  struct Load {
    std::mutex loading;
    Ref<CodeObject> code;          // set under both `loading` and `mutex_`
    std::optional<Error> refusal;  // Code that is refused is unpacked only once.
  };

  Ref<CodeObject> load(device::Device& device);
  ObjectFile fileFor(const device::Isa& gpu);

  Wrapper wrapper_{};

  std::mutex unpacking_;
  std::map<std::string, ObjectFile> files_;  // GPUs of one target share a file.

  mutable std::mutex mutex_;   // held briefly, and taken last
  std::map<int, Load> loads_;  // by device
  std::vector<std::pair<std::string, Ref<ManagedVariable>>> managed_;
};

}  // namespace hipshot::code
