#include "writer.hpp"

#include <fmt/format.h>

namespace hipshot::differential {

using enum Work::Kind;

Writer::Writer(const Cells& cells, const Dialect& dialect, uint64_t seed)
    : cells(cells), suitsStock(dialect.suitsStock), random_(seed) {
  gpus = oneIn(3) ? 1 : 1 + static_cast<int>(below(dialect.gpus));
  runsFarAhead = oneIn(4);
  hasLargeGraphs = oneIn(12);
  hasConditionals = !suitsStock && oneIn(3);
  threadCount_ = 1 + below(kMaxThreads);
  for (unsigned& value : model) value = random_();

  used = inEachRegion(0, hasLargeGraphs ? kPackedCells : hasConditionals ? 32 : 16);
  if (oneIn(3)) used &= cells.near(0);
  for (size_t halvings = hasLargeGraphs ? 0 : below(4); halvings > 0; --halvings) {
    for (Cell cell = 0; cell < kCellCount; ++cell) used[cell] = used[cell] && oneIn(2);
  }
  used.set(firstOf(kPinned));
  // Host work takes the library's slow paths, which would keep a program off the fast ones.
  if (!oneIn(3)) used &= kReachableByGpus;
  kinds_ = {Kernel, Kernel, Kernel, Kernel, Kernel, Kernel, Copy, Fill};
  for (const Work::Kind rare : {ScratchKernel, HostCall, Staged, WriteValue, Copy}) {
    if (oneIn(3)) kinds_.push_back(rare);
  }
  // Large copies take the emulator a long time, and so come in small programs.
  if (!hasLargeGraphs && !runsFarAhead && oneIn(4)) {
    kinds_.push_back(LargeCopy);
    used &= inEachRegion(0, 10);  // So kernels often meet the spaced cells.
    used |= inEachRegion(kPackedCells, kSpacedCells) & kReachableByGpus;
  }
}

Cell Writer::anyCell(const CellSet& cells) {
  Cell cell = 0;
  for (size_t skipped = below(cells.count()); !cells[cell] || skipped-- > 0;) ++cell;
  return cell;
}

size_t Writer::anyLength(size_t usual, size_t longest) {
  return 1 + below(runsFarAhead && oneIn(4) ? longest : usual);
}

Work::Kind Writer::anyKind() { return anyOf(kinds_); }

const Work* Writer::makeWork(Work::Kind kind, int gpu, const Access& allowed,
                             const CellSet& fresh) {
  if (kind == LargeCopy) return makeLargeCopy(gpu, allowed);
  const CellSet reach = kind == HostCall ? cellsOf(kPinned) : kReachableByGpus;
  const CellSet outputs =
      used & allowed.writes & (kind == Copy ? reach | kPageableDestinations : reach);
  if (outputs.none()) return nullptr;
  const Cell output = anyCell(outputs);
  const CellSet inputs =
      used & allowed.reads & (kind == Copy ? (reach | kPageableSources).reset(output) : reach);
  if (inputs.none()) return nullptr;
  const auto anyInput = [&] {
    const CellSet preferred = inputs & fresh;
    return anyCell(preferred.any() && !oneIn(4) ? preferred : inputs);
  };
  const Cell first = anyInput();
  const Cell second = anyInput();
  return &works_.emplace_back(cells, kind, gpu, output, first, second, random_());
}

const Work* Writer::makeLargeCopy(int gpu, const Access& allowed) {
  const unsigned length = oneIn(8) ? 5 : 2 + below(2);
  const auto startsIn = [&](const CellSet& spaced) {
    CellSet starts = inEachRegion(kPackedCells, kSpacedCells + 1 - length) & kReachableByGpus;
    for (unsigned offset = 0; offset < length; ++offset) starts &= spaced >> offset;
    return starts;
  };
  const CellSet outputs = startsIn(allowed.writes);
  if (outputs.none()) return nullptr;
  const Cell output = anyCell(outputs);
  const CellSet inputs = startsIn(allowed.reads) & ~cellsOf(regionOf(output));
  if (inputs.none()) return nullptr;
  const Cell first = anyCell(inputs);
  return &works_.emplace_back(cells, LargeCopy, gpu, output, first, first, 0, length);
}

const Work* Writer::makeVariant(const Work& work, Access allowed) {
  Work::Kind kind = work.kind;
  if (kind == HostCall && suitsStock) return &work;  // It would change launches in flight too.
  if (work.isCopy() || kind == Fill) {  // HIP lets them move only within their kind of memory.
    allowed.writes &= cellsOf(regionOf(work.output));
    if (work.isCopy()) allowed.reads &= cellsOf(regionOf(work.first));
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
