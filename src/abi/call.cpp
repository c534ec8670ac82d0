#include "abi/call.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/settings.hpp"

namespace hipshot::abi {

hipError_t failureOf(const char* entryPoint) noexcept {
  try {
    const Error error = currentError();
    static const bool logsErrors = chosenSetting("HIPSHOT_LOG", {"off", "errors"}) == 1;
    if (logsErrors) {
      // The compiler gives the whole signature.
      std::string_view name = entryPoint;
      name = name.substr(0, name.find('('));
      report(fmt::format("{}: {}", name.substr(name.rfind(' ') + 1), error.what()));
    }
    return error.code();
  } catch (...) {
    return hipErrorOutOfMemory;  // Even the message could not be made.
  }
}

}  // namespace hipshot::abi
