// Run-time linking. libhiprtc has the same linker under other names, with the same arguments.

#include <fmt/format.h>

#include "abi/call.hpp"
#include "abi/compiler.hpp"
#include "base/handle_table.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

struct CompilerLink;  // a hiprtcLinkState

constinit HandleTable<CompilerLink, hipLinkState_t, HandleKind::Link> links;

CompilerLink* linkOf(hipLinkState_t handle, hipError_t ifUnknown = hipErrorInvalidValue) {
  CompilerLink* link = links.find(handle);
  require(link != nullptr, ifUnknown, "no link has that handle");
  return link;
}

// `attempt` completes "cannot ...".
template <class... Arguments>
void forward(const char* entryPoint, std::string_view attempt, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(findInCompiler(entryPoint));
  require(function != nullptr, hipErrorNotSupported, "linking needs ROCm's libhiprtc");
  if (const int result = function(arguments...); result != 0) {
    fail(hipErrorInvalidConfiguration,
         fmt::format("libhiprtc cannot {} (its error {})", attempt, result));
  }
}

// What libhiprtc is asked to do with such an input.
const char* attemptWith(hipJitInputType type) {
  require(type >= hipJitInputLLVMBitcode && type <= hipJitInputSpirv,
          "an input is either SPIR-V or LLVM bitcode");
  return type == hipJitInputSpirv ? "take this SPIR-V" : "take this LLVM bitcode";
}

}  // namespace

hipError_t hipLinkCreate(unsigned count, hipJitOption* options, void** values,
                         hipLinkState_t* link) {
  return call([&] {
    hipLinkState_t& result = deref(link);
    require(count == 0 || (options != nullptr && values != nullptr), "the options are null");
    constexpr unsigned kMostOptions = 256;  // HIP has some twenty.
    require(count <= kMostOptions, "there are more than 256 options");
    CompilerLink* created = nullptr;
    forward("hiprtcLinkCreate", "take the options", count, options, values, &created);
    result = links.insert(created);
  });
}

hipError_t hipLinkAddData(hipLinkState_t link, hipJitInputType type, void* image, size_t bytes,
                          const char* name, unsigned count, hipJitOption* options, void** values) {
  return call([&] {
    require(image != nullptr && bytes != 0, hipErrorInvalidImage, "the input is empty");
    const char* attempt = attemptWith(type);
    forward("hiprtcLinkAddData", attempt, linkOf(link, hipErrorInvalidHandle), type, image, bytes,
            name, count, options, values);
  });
}

hipError_t hipLinkAddFile(hipLinkState_t link, hipJitInputType type, const char* path,
                          unsigned count, hipJitOption* options, void** values) {
  return call([&] {
    CompilerLink* target = linkOf(link, hipErrorInvalidHandle);
    forward("hiprtcLinkAddFile", attemptWith(type), target, type, &deref(path), count, options,
            values);
  });
}

hipError_t hipLinkComplete(hipLinkState_t link, void** image, size_t* bytes) {
  return call([&] {
    forward("hiprtcLinkComplete", "link the inputs", linkOf(link), &deref(image), &deref(bytes));
  });
}

hipError_t hipLinkDestroy(hipLinkState_t link) {
  return call([&] {
    CompilerLink* destroyed = linkOf(link);
    links.erase(link);
    forward("hiprtcLinkDestroy", "destroy the link", destroyed);
  });
}
