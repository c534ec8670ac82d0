// The run-time compiler is ROCm's libhiprtc. Stock exports its entry points too, so ours must, and
// once preloaded they hide the real ones. Each passes the call on.

#include <hip/hiprtc.h>

#include "abi/compiler.hpp"

using hipshot::abi::findInCompiler;

namespace {

template <auto kEntryPoint, class... Arguments>
hiprtcResult forward(const char* name, Arguments... arguments) {
  const auto real = reinterpret_cast<decltype(kEntryPoint)>(findInCompiler(name));
  return real != nullptr ? real(arguments...) : HIPRTC_ERROR_INTERNAL_ERROR;
}

}  // namespace

const char* hiprtcGetErrorString(hiprtcResult result) {
  const auto real = reinterpret_cast<decltype(&hiprtcGetErrorString)>(findInCompiler(__func__));
  return real != nullptr ? real(result) : "libhiprtc.so.6 cannot be loaded";
}

hiprtcResult hiprtcVersion(int* major, int* minor) {
  return forward<hiprtcVersion>(__func__, major, minor);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name,
                                 int headerCount, const char** headers, const char** headerNames) {
  return forward<hiprtcCreateProgram>(__func__, program, source, name, headerCount, headers,
                                      headerNames);
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  return forward<hiprtcDestroyProgram>(__func__, program);
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* expression) {
  return forward<hiprtcAddNameExpression>(__func__, program, expression);
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int optionCount, const char** options) {
  return forward<hiprtcCompileProgram>(__func__, program, optionCount, options);
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* expression,
                                  const char** name) {
  return forward<hiprtcGetLoweredName>(__func__, program, expression, name);
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  return forward<hiprtcGetProgramLog>(__func__, program, log);
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) {
  return forward<hiprtcGetProgramLogSize>(__func__, program, size);
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  return forward<hiprtcGetCode>(__func__, program, code);
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) {
  return forward<hiprtcGetCodeSize>(__func__, program, size);
}

hiprtcResult hiprtcGetBitcode(hiprtcProgram program, char* bitcode) {
  return forward<hiprtcGetBitcode>(__func__, program, bitcode);
}

hiprtcResult hiprtcGetBitcodeSize(hiprtcProgram program, size_t* size) {
  return forward<hiprtcGetBitcodeSize>(__func__, program, size);
}

hiprtcResult hiprtcLinkCreate(unsigned optionCount, hiprtcJIT_option* options, void** values,
                              hiprtcLinkState* link) {
  return forward<hiprtcLinkCreate>(__func__, optionCount, options, values, link);
}

hiprtcResult hiprtcLinkAddFile(hiprtcLinkState link, hiprtcJITInputType type, const char* path,
                               unsigned optionCount, hiprtcJIT_option* options, void** values) {
  return forward<hiprtcLinkAddFile>(__func__, link, type, path, optionCount, options, values);
}

hiprtcResult hiprtcLinkAddData(hiprtcLinkState link, hiprtcJITInputType type, void* image,
                               size_t size, const char* name, unsigned optionCount,
                               hiprtcJIT_option* options, void** values) {
  return forward<hiprtcLinkAddData>(__func__, link, type, image, size, name, optionCount, options,
                                    values);
}

hiprtcResult hiprtcLinkComplete(hiprtcLinkState link, void** binary, size_t* size) {
  return forward<hiprtcLinkComplete>(__func__, link, binary, size);
}

hiprtcResult hiprtcLinkDestroy(hiprtcLinkState link) {
  return forward<hiprtcLinkDestroy>(__func__, link);
}
