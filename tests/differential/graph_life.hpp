// One template and its exec, from creation through edits and launches to their replacement. Little
// waits for launches to finish, so each change can meet some in flight.

#pragma once

#include "capture.hpp"

namespace hipshot::differential {

class GraphLife {
 public:
  GraphLife(Writer& writer, Streams& streams, size_t number);
  GraphLife(const GraphLife&) = delete;

  // Writes one random action.
  void act();
  void destroy();

 private:
  void create();
  void express(const Dag& dag, Template& result);
  void instantiate();
  void launch();
  void launchIn(Stream& stream);
  void editBehindGate();
  void relaunchUntilLearnt();
  void upload();
  void editExec();
  void toggle();
  void editTemplateAndUpdate();
  void updateFromAnotherTemplate();
  void replaceByClone();
  void destroyNode();
  void destroyTemplate();
  void misuse();

  void setAnyNode(Dag& dag, bool inExec);
  void update(const Dag& dag, Template& source);
  void step(std::string_view text, std::function<void()> run);
  void refusal(std::string_view text, hipError_t expected, std::function<hipError_t()> call);

  Writer& writer_;
  Streams& streams_;
  size_t number_;
  Objects objects_;

  // The generator's side.
  int gpu_ = 0;
  Dag inTemplate_;
  Dag inExec_;
  std::optional<Capture> capture_;  // how to make the graph again, if not by adding nodes
  bool hasExec_ = false;
  bool hasTemplate_ = false;
  bool namesExecsNodes_ = false;
  bool namesBodies_ = false;  // A clone does not tell which nodes its bodies have.
  bool canBeMadeAgain_ = false;
  Clock lastLaunch_;

  // The steps' side.
  Template template_;
  Template other_;
  perf::Exec exec_;
};

}  // namespace hipshot::differential
