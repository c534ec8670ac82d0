// The extension of hipshot/conditional.h.

#include <bit>

#include "abi/graph/nodes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using Kind = work::Conditional::Kind;

namespace {

constexpr unsigned kMostCases = 65536;

Kind kindOf(const hipConditionalNodeParams& params) {
  // The program may have stored any number in the enum.
  switch (std::bit_cast<unsigned>(params.type)) {
    case hipGraphCondTypeIf:
      require(params.size == 1 || params.size == 2, "an IF node has one body or two");
      return Kind::If;
    case hipGraphCondTypeWhile:
      require(params.size == 1, "a WHILE node has one body");
      return Kind::While;
    case hipGraphCondTypeSwitch:
      require(params.size >= 1 && params.size <= kMostCases,
              "a SWITCH node has 1 to 65,536 bodies");
      return Kind::Switch;
    default: fail(hipErrorInvalidValue, "unknown type of conditional node");
  }
}

}  // namespace

void NewNode::addConditional(hipConditionalNodeParams& params) const {
  const Kind kind = kindOf(params);
  auto notes = std::make_unique<graph::NodeNotes>();
  std::vector<hipGraph_t>& bodies = notes->lent.bodies;
  bodies.reserve(params.size);
  const HeldGraph graph(graph_);
  graph::Node& node = graph->addConditionalNode(params.handle, kind, params.size, dependencies_);
  for (const graph::Graph* body = node.child; body != nullptr; body = body->nextBody()) {
    bodies.push_back(body->handle());
  }
  node.notes = std::move(notes);
  params.phGraph_out = bodies.data();
  result_ = node.handle;
}

hipError_t hipGraphConditionalHandleCreate(hipGraphConditionalHandle* handle, hipGraph_t graph,
                                           unsigned defaultValue, unsigned flags) {
  return call([&] {
    hipGraphConditionalHandle& created = deref(handle);
    graph::Graph& owner = graphOf(graph);
    require(flags == 0 || flags == hipGraphCondAssignDefault, "unknown flags");
    const auto condition = makeRef<channel::Condition>(defaultValue, flags != 0);
    HeldGraph(owner)->addCondition(condition);
    created = condition->handle();
  });
}
