#include "hand_over.hpp"

#include <fmt/format.h>

#include <memory>

#include "kernel_call.hpp"

namespace hipshot::differential {
namespace {

// What the steps of one loop share. The producer computes into a block's last word, and the
// consumer copies that to the work's output.
struct Parcel {
  unsigned* lastWord() const {
    return static_cast<unsigned*>(block) + bytes / sizeof(unsigned) - 1;
  }

  void produce(size_t size, hipStream_t stream) {
    HIP_CALL(hipMallocAsync, &block, bytes = size, stream);
    KernelCall(work.mix.into(lastWord())).launch(stream);
  }

  // The graph does the same, and frees its last block if nobody else has.
  void instantiate(size_t size) {
    hipGraph_t created = nullptr;
    HIP_CALL(hipGraphCreate, &created, 0);
    const perf::Graph graph(created);
    hipGraphNode_t node = work.addAllocation(created, {}, bytes = size, block);
    const KernelCall call(work.mix.into(lastWord()));
    hipGraphNode_t kernel = nullptr;
    HIP_CALL(hipGraphAddKernelNode, &kernel, created, &node, 1, &call.params);
    hipGraphExec_t instantiated = nullptr;
    HIP_CALL(hipGraphInstantiateWithFlags, &instantiated, created,
             hipGraphInstantiateFlagAutoFreeOnLaunch);
    exec.reset(instantiated);
  }

  void consume(hipStream_t stream) const {
    HIP_CALL(hipMemcpyAsync, work.mix.output, lastWord(), sizeof(unsigned), hipMemcpyDefault,
             stream);
    HIP_CALL(hipFreeAsync, block, stream);
  }

  const Work& work;
  void* block = nullptr;
  size_t bytes = 0;
  perf::Exec exec;
};

}  // namespace

// The producer reads the cell that the consumer writes, so the model makes each wait for the other.
void handOverMemory(Writer& writer, Streams& streams) {
  Stream& producer = streams.any();
  Stream& consumer = streams.anyOn(producer.gpu);
  const int gpu = producer.gpu;
  const Work& work = *writer.makeWork(Work::Kind::Staged, gpu);
  const CellSet output = cellsFrom(work.output);
  const auto parcel = std::make_shared<Parcel>(Parcel{work});
  const Objects shared = Objects().set(kParcelObject);
  const auto anySize = [&] { return (writer.below(768) + 1) << (writer.oneIn(2) ? 2 : 12); };

  const bool usesGraph = !writer.suitsStock && writer.oneIn(2);
  if (usesGraph) {
    writer.step(gpu, shared, "instantiate a graph that allocates a block",
                [parcel, size = anySize()] { parcel->instantiate(size); });
  }
  for (size_t rounds = writer.anyLength(6, 100); rounds > 0; --rounds) {
    streams.admit(producer, {work.access().reads | output, {}});
    const std::string text = fmt::format("stream {}: into a new block{}, {}", producer.index,
                                         usesGraph ? " of that graph" : "", work.text());
    if (usesGraph) {
      writer.step(gpu, shared | producer.objects, text,
                  [parcel, &producer, launches = 1 + writer.below(4)] {
                    for (size_t launch = 0; launch < launches; ++launch) {
                      HIP_CALL(hipGraphLaunch, parcel->exec.get(), producer.handle);
                    }
                  });
    } else {
      writer.step(gpu, shared | producer.objects, text, [parcel, &producer, size = anySize()] {
        parcel->produce(size, producer.handle);
      });
    }
    streams.admit(consumer, {{}, output});
    writer.step(gpu, shared | consumer.objects,
                fmt::format("stream {}: copy from the block and free it", consumer.index),
                [parcel, &consumer] { parcel->consume(consumer.handle); });
    work.applyTo(writer.model);
  }
  if (!usesGraph) return;
  writer.step(gpu, shared, "destroy that graph",
              [parcel] { HIP_CALL(hipGraphExecDestroy, parcel->exec.release()); });
}

}  // namespace hipshot::differential
