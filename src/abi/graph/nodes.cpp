#include "abi/graph/nodes.hpp"

namespace hipshot::abi {
namespace {

bool isDescribed(const NodeContent& content) {
  return !std::holds_alternative<std::monostate>(content.description);
}

}  // namespace

graph::Node& NewNode::add(NodeContent&& content) const {
  std::unique_ptr<graph::NodeNotes> notes;
  if (isDescribed(content)) notes = std::make_unique<graph::NodeNotes>(content.description);
  const HeldGraph graph(graph_);
  graph::Node& node = graph->addNode(content.type, std::move(content.work), dependencies_);
  node.notes = std::move(notes);
  result_ = node.handle;
  return node;
}

void NewNode::addChild(hipGraph_t child) const {
  result_ = HeldGraph(graph_)->addChildNode(graphOf(child), dependencies_).handle;
}

void setContent(graph::Node& node, NodeContent&& content) {
  if (node.notes || isDescribed(content)) {
    graph::NodeNotes& notes = notesOf(node);
    notes.description = content.description;
    notes.lent.isCurrent = false;
  }
  node.work = std::move(content.work);
}

graph::NodeNotes& notesOf(graph::Node& node) {
  if (!node.notes) node.notes = std::make_unique<graph::NodeNotes>();
  return *node.notes;
}

}  // namespace hipshot::abi
