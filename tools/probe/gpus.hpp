// What HIP and ROCr tell of the GPUs. Both print to standard output, and throw if there is none.

#pragma once

namespace hipshot::tools::probe {

void listGpus();
void describeGpus();

}  // namespace hipshot::tools::probe
