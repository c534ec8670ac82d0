// The exports that roctracer uses. It calls them behind the program's back, so they leave the last
// error alone.

#include "trace/roctracer.hpp"

#include "abi/observation/parameters.hpp"
#include "abi/observation/routes.hpp"

using namespace hipshot;

extern "C" void HIPSHOT_BODY(hipRegisterTracerCallback)(trace::roctracer::Callback callback) {
  trace::roctracer::setCallback(callback);
  hipshot::abi::updateRoutes();
}

const char* hipApiName(uint32_t id) { return hip_api_name(id); }

extern "C" const char* HIPSHOT_BODY(hipGetCmdName)(unsigned kind) {
  return trace::roctracer::nameOfCommand(kind);
}
