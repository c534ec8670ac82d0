#include "program.hpp"

#include <fmt/format.h>

#include "hand_over.hpp"
#include "misuse.hpp"

namespace hipshot::differential {
namespace {

constexpr size_t kMaxGraphs = 3;
constexpr size_t kMaxActions = 24;

}  // namespace

Program::Program(Cells& cells, const Dialect& dialect, uint64_t seed)
    : writer_(cells, dialect, seed) {
  Stream& first = streams_.any();
  streams_.admit(first, {{}, kAllCells});
  writer_.step(first.gpu, first.objects, fmt::format("load the cells in stream {}", first.index),
               [&cells, &first, values = writer_.model, &used = writer_.used] {
                 cells.load(values, used, first.handle);
               });

  for (size_t count = 1 + writer_.below(kMaxGraphs); count > 0; --count) {
    graphs_.emplace_back(writer_, streams_, graphs_.size());
  }
  for (size_t count = 4 + writer_.below(kMaxActions - 3); count > 0; --count) act();

  for (GraphLife& graph : graphs_) graph.destroy();
  compare(cells);
  streams_.destroyAll();
}

void Program::act() {
  if (writer_.oneIn(2)) writer_.changeThread();
  const size_t percent = writer_.below(100);
  if (percent < 45) return writer_.anyOf(graphs_).act();
  if (percent < 49) return handOverMemory(writer_, streams_);
  if (percent < 75) return streams_.enqueueWork();
  if (percent < 85) return streams_.synchronizeIdly();
  if (percent < 88) return streams_.workOnHost();
  if (percent < 90) return streams_.copySynchronously();
  if (percent < 93) return streams_.replace(streams_.anyCreated());
  if (percent < 95) return streams_.replace(streams_.otherEvent(streams_.any().gpu));
  misuseStream(writer_, streams_);
}

void Program::compare(Cells& cells) {
  Stream& last = streams_.any();
  streams_.admit(last, {kAllCells, {}});
  writer_.step(last.gpu, last.objects, fmt::format("compare the cells in stream {}", last.index),
               [&cells, &last, &model = writer_.model, &used = writer_.used] {
                 Values values{};
                 cells.read(values, used, last.handle);
                 std::string wrong;
                 for (Cell cell = 0; cell < kCellCount; ++cell) {
                   if (values[cell] != model[cell]) wrong += fmt::format(" {}", cell);
                 }
                 if (!wrong.empty())
                   throw std::runtime_error("these differ from the model's:" + wrong);
               });
}

}  // namespace hipshot::differential
