// Code that only compiler options bring about. These kernels flush subnormal floats, and have their
// arguments preloaded into registers.
#include "harness.hpp"

namespace {

__global__ void multiplyAndDivide(float* values, double* wide) {
  values[2] = values[0] * values[1];
  values[3] = values[1] / values[3];
  *wide = *wide * 0.5;
}

}  // namespace

TEST_CASE("a kernel can ask for subnormal floats to be flushed") {
  const Shared<float> values(4);
  const Shared<double> wide(1);
  values[0] = 0x1p-140F;
  values[1] = 0x1p100F;
  values[3] = 3;
  wide[0] = 0x1p-1070;
  multiplyAndDivide<<<1, 1>>>(values.data(), wide.data());
  finishKernels();
  CHECK(values[2] == 0);
  CHECK(values[3] == 0x1p100F / 3);
  CHECK(wide[0] == 0x1p-1071);
}
