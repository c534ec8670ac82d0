// Stock has no mipmapped arrays under Linux either, but reports bad arguments before it says so.

#include "abi/call.hpp"

using namespace hipshot;
using namespace hipshot::abi;

hipError_t hipMallocMipmappedArray(hipMipmappedArray_t* array, const hipChannelFormatDesc* format,
                                   hipExtent /*extent*/, unsigned /*levels*/, unsigned /*flags*/) {
  return call([&] {
    deref(array);
    deref(format);
    fail(hipErrorNotSupported, "mipmapped arrays are not supported");
  });
}

hipError_t hipFreeMipmappedArray(hipMipmappedArray_t /*array*/) {
  return call([] { fail(hipErrorInvalidValue, "no mipmapped array has that handle"); });
}
