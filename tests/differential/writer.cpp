#include "writer.hpp"

#include <fmt/format.h>

#include <bit>

namespace hipshot::differential {

using enum Work::Kind;

Writer::Writer(const Cells& cells, const Dialect& dialect, uint64_t seed)
    : suitsStock(dialect.suitsStock), cells_(cells), random_(seed) {
  gpus = 1 + static_cast<int>(below(dialect.gpus));
  threadCount_ = 1 + below(kMaxThreads);
  for (unsigned& value : model) value = random_();

  used_ = kAllCells;
  for (size_t halvings = below(3); halvings > 0; --halvings) used_ &= random_();
  used_ |= only(firstOf(Region::Pinned));
  // Host work takes the library's slow paths, which would keep a program off the fast ones.
  if (!oneIn(3)) used_ &= kReachableByGpus;
  kinds_ = {Kernel, Kernel, Kernel, Kernel, Kernel, Kernel, Copy, Fill};
  for (const Work::Kind rare : {ScratchKernel, HostCall, Staged, WriteValue, Copy}) {
    if (oneIn(3)) kinds_.push_back(rare);
  }
}

Cell Writer::anyCell(CellSet cells) {
  for (size_t skipped = below(std::popcount(cells)); skipped > 0; --skipped) cells &= cells - 1;
  return std::countr_zero(cells);
}

Work::Kind Writer::anyKind() { return anyOf(kinds_); }

const Work* Writer::makeWork(Work::Kind kind, int gpu, Access allowed) {
  const CellSet reach = kind == HostCall ? cellsOf(Region::Pinned) : kReachableByGpus;
  const CellSet outputs =
      used_ & allowed.writes & (kind == Copy ? reach | kPageableDestinations : reach);
  if (outputs == 0) return nullptr;
  const Cell output = anyCell(outputs);
  const CellSet inputs =
      used_ & allowed.reads & (kind == Copy ? (reach | kPageableSources) & ~only(output) : reach);
  if (inputs == 0) return nullptr;
  const Cell first = anyCell(inputs);
  const Cell second = anyCell(inputs);
  return &works_.emplace_back(cells_, kind, gpu, output, first, second, random_());
}

const Work* Writer::makeVariant(const Work& work, Access allowed) {
  Work::Kind kind = work.kind;
  if (kind == HostCall && suitsStock) return &work;  // It would change launches in flight too.
  if (kind == Copy || kind == Fill) {  // HIP lets them move only within their kind of memory.
    allowed.writes &= cellsOf(regionOf(work.output));
    if (kind == Copy) allowed.reads &= cellsOf(regionOf(work.first));
  } else if (kind != HostCall) {
    kind = anyKind() == ScratchKernel ? ScratchKernel : Kernel;
  }
  const Work* variant = makeWork(kind, work.gpu, allowed);
  return variant != nullptr ? variant : &work;
}

void Writer::refusal(int gpu, Objects objects, std::string text, hipError_t expected,
                     std::function<hipError_t()> call) {
  step(gpu, objects, std::move(text), [expected, call = std::move(call)] {
    const hipError_t returned = call();
    const hipError_t last = hipExtGetLastError();
    if (returned == expected && last == expected) return;
    throw std::runtime_error(fmt::format("{} was due, but it returned {} and left {}",
                                         hipGetErrorName(expected), hipGetErrorName(returned),
                                         hipGetErrorName(last)));
  });
}

}  // namespace hipshot::differential
