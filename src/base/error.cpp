#include "base/error.hpp"

#include <new>

#include "base/hsa.hpp"

namespace hipshot {

void fail(hipError_t code, const char* cause) { throw Error(code, cause); }

void fail(hipError_t code, const std::string& cause) { throw Error(code, cause); }

Error currentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const HsaError& error) {
    const bool exhausted = error.status() == HSA_STATUS_ERROR_OUT_OF_RESOURCES ||
                           error.status() == HSA_STATUS_ERROR_INVALID_ALLOCATION;
    return {exhausted ? hipErrorOutOfMemory : hipErrorUnknown, error.what()};
  } catch (const std::bad_alloc&) {
    return {hipErrorOutOfMemory, "out of host memory"};
  } catch (const std::length_error&) {
    return {hipErrorOutOfMemory, "a size is too large for host memory"};
  } catch (const std::exception& error) {
    return {hipErrorUnknown, error.what()};
  }
}

}  // namespace hipshot
