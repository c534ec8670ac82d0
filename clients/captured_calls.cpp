// Preloaded into hipBLASLt's and MIOpen's own test programs, which never capture. Each call that
// computes is captured instead, and its graph launched, so that their checks judge the replay.

#include "tools/hip_calls.hpp"

#include <dlfcn.h>

#include <cstdio>

namespace {

// One signature fits all those functions, so neither library's headers are needed. On x86-64, the
// first six words and the doubles go in registers whatever their order, further words go on the
// stack, and a function ignores all that lies past its own arguments.
using Word = void*;
struct FurtherWords {
  Word words[18];
};
using Function = int(Word, Word, Word, Word, Word, Word, double, double, FurtherWords);

// `call` puts its work into `stream`, and returns the library's status.
template <class Call>
int replay(hipStream_t stream, Call call) {
  hipGraph_t graph = nullptr;
  hipGraphExec_t exec = nullptr;
  size_t nodes = 0;
  // A first call also loads code and takes memory, which a stricter mode would refuse.
  HIP_CALL(hipStreamBeginCapture, stream, hipStreamCaptureModeRelaxed);
  const int status = call();
  HIP_CALL(hipStreamEndCapture, stream, &graph);
  HIP_CALL(hipGraphGetNodes, graph, nullptr, &nodes);
  HIP_CALL(hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
  HIP_CALL(hipGraphLaunch, exec, stream);
  hipshot::tools::checkHip(hipDeviceSynchronize(), "hipDeviceSynchronize");
  HIP_CALL(hipGraphExecDestroy, exec);
  HIP_CALL(hipGraphDestroy, graph);
  if (nodes != 0) std::puts("replayed a graph");
  return status;
}

hipStream_t streamOfMatmul(Word /*handle*/, const FurtherWords& further) {
  constexpr size_t kPosition = 15;
  return static_cast<hipStream_t>(further.words[kPosition - 6]);
}

hipStream_t streamOfMiopen(Word handle, const FurtherWords& /*further*/) {
  hipStream_t stream = nullptr;
  reinterpret_cast<int (*)(Word, hipStream_t*)>(dlsym(RTLD_NEXT, "miopenGetStream"))(handle,
                                                                                     &stream);
  return stream;
}

}  // namespace

#define CAPTURE(name, streamOf)                                                                \
  extern "C" int name(Word handle, Word b, Word c, Word d, Word e, Word f, double x, double y, \
                      FurtherWords further) {                                                  \
    const auto inLibrary = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, #name));               \
    return replay(streamOf(handle, further),                                                   \
                  [&] { return inLibrary(handle, b, c, d, e, f, x, y, further); });            \
  }

CAPTURE(hipblasLtMatmul, streamOfMatmul)
CAPTURE(miopenActivationBackward, streamOfMiopen)
CAPTURE(miopenActivationForward, streamOfMiopen)
CAPTURE(miopenBatchNormalizationForwardTraining_V2, streamOfMiopen)
CAPTURE(miopenConvolutionBackwardData, streamOfMiopen)
CAPTURE(miopenConvolutionBackwardWeights, streamOfMiopen)
CAPTURE(miopenConvolutionForward, streamOfMiopen)
CAPTURE(miopenLayerNormBackward, streamOfMiopen)
CAPTURE(miopenLayerNormForward, streamOfMiopen)
CAPTURE(miopenPoolingBackward, streamOfMiopen)
CAPTURE(miopenPoolingForward, streamOfMiopen)
CAPTURE(miopenSoftmaxBackward_V2, streamOfMiopen)
CAPTURE(miopenSoftmaxForward_V2, streamOfMiopen)
