#include "graph/store/dot.hpp"

#include <fmt/format.h>

#include <iterator>
#include <vector>

#include "channel/event.hpp"
#include "pool/graph_heap.hpp"

namespace hipshot::graph {
namespace {

// A label that shows `text` and nothing else. Graphviz expands backslashes and HTML entities.
std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    if (character == '\n') {
      result += "\\n";
    } else if (character == '"' || character == '\\') {
      result += {'\\', character};
    } else if (character == '&') {
      result += "&amp;";
    } else if (static_cast<unsigned char>(character) < ' ') {
      result += fmt::format("\\\\x{:02x}", character);
    } else {
      result += character;
    }
  }
  return result + '"';
}

// H, D or A for the host, a device or an array.
std::string directionOf(const Node& node, const work::Copy& copy) {
  bool fromArray = false;
  bool toArray = false;
  if (node.notes) {
    if (const auto* given = std::get_if<hipMemcpy3DParms>(&node.notes->description)) {
      fromArray = given->srcArray != nullptr;
      toArray = given->dstArray != nullptr;
    } else if (const auto* given = std::get_if<HIP_MEMCPY3D>(&node.notes->description)) {
      fromArray = given->srcMemoryType == hipMemoryTypeArray;
      toArray = given->dstMemoryType == hipMemoryTypeArray;
    }
  }
  const auto letter = [](const work::Region& region, bool isArray) {
    return isArray ? 'A' : (region.owner < 0 ? 'H' : 'D');
  };
  return fmt::format("{}to{}", letter(copy.from, fromArray), letter(copy.to, toArray));
}

std::string describe(const work::Region& region) {
  return fmt::format("{}, pitches {} and {}", fmt::ptr(region.address), region.rowPitch,
                     region.slicePitch);
}

std::string describe(const work::Extent& extent) {
  if (extent.height * extent.depth == 1) return fmt::format("{} bytes", extent.width);
  return fmt::format("{} x {} x {} bytes", extent.width, extent.height, extent.depth);
}

// The text of one node: its kind and gist, then the details that the flags ask for.
class Label {
 public:
  Label(const Node& node, unsigned flags) : node_(node), flags_(flags) {}

  std::string text() && { return std::move(text_); }

  bool wants(unsigned flag) const { return (flags_ & (flag | hipGraphDebugDotFlagsVerbose)) != 0; }

  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    if (!text_.empty()) text_ += '\n';
    fmt::format_to(std::back_inserter(text_), format, std::forward<Values>(values)...);
  }

  void operator()(const work::Nothing& /*nothing*/) { line("MEMCPY\n0 bytes"); }

  void operator()(const work::KernelLaunch& launch) {
    line("KERNEL\n{}", launch.kernel->name);
    if (wants(hipGraphDebugDotFlagsKernelNodeParams)) {
      const aql::Geometry& geometry = launch.geometry;
      line("{} x {} x {} work-items", geometry.workItems(0), geometry.workItems(1),
           geometry.workItems(2));
      line("blocks of {} x {} x {}", geometry.blockSize[0], geometry.blockSize[1],
           geometry.blockSize[2]);
      line("{} dynamic shared bytes", launch.dynamicGroupBytes);
      line("device {}", launch.kernel->device->ordinal);
    }
    if (wants(hipGraphDebugDotFlagsKernelNodeAttributes)) {
      line("cooperative: {}", launch.cooperative);
      line("priority: {}", node_.notes ? node_.notes->attributes.priority : 0);
    }
  }

  void operator()(const work::Copy& copy) {
    line("MEMCPY\n{}, {}", directionOf(node_, copy), describe(copy.extent));
    if (wants(hipGraphDebugDotFlagsMemcpyNodeParams)) {
      line("from {}\nto {}", describe(copy.from), describe(copy.to));
    }
  }

  void operator()(const work::Fill& fill) {
    line("MEMSET\n{:#x}, {}", fill.value, describe(fill.extent));
    if (wants(hipGraphDebugDotFlagsMemsetNodeParams)) {
      line("to {}\n{}-byte elements", describe(fill.to), fill.elementBytes);
    }
  }

  void operator()(const work::HostCall& call) {
    line("HOST");
    if (wants(hipGraphDebugDotFlagsHostNodeParams)) {
      line("function {}\ndata {}", reinterpret_cast<void*>(call.function), call.data);
    }
  }

  void operator()(const work::EventRecord& record) { event("EVENT_RECORD", *record.event); }
  void operator()(const work::EventWait& wait) { event("EVENT_WAIT", *wait.event); }

  void operator()(const work::WordAccesses& words) {
    line("BATCH_MEM_OP\n{} operations", words.accesses.size());
  }

  void operator()(const work::Allocate& allocate) { buffer("MEM_ALLOC", *allocate.buffer); }
  void operator()(const work::Free& free) { buffer("MEM_FREE", *free.buffer); }

  void operator()(const work::Conditional& conditional) {
    constexpr std::array kNames = {"IF", "WHILE", "SWITCH"};
    line("CONDITIONAL\n{}", kNames[static_cast<size_t>(conditional.kind)]);
    if (!wants(hipGraphDebugDotFlagsVerbose)) return;
    line("handle {:#x}", conditional.condition->handle());
    if (const auto& value = conditional.condition->launchValue) line("default {}", *value);
  }

 private:
  void buffer(const char* kind, const pool::GraphBuffer& buffer) {
    line("{}\n{} bytes", kind, buffer.params().bytesize);
    if (wants(hipGraphDebugDotFlagsVerbose)) line("at {}", buffer.params().dptr);
  }

  void event(const char* kind, const channel::Event& event) {
    line("{}", kind);
    if (wants(hipGraphDebugDotFlagsEventNodeParams)) line("event {}", fmt::ptr(event.handle()));
  }

  const Node& node_;
  const unsigned flags_;
  std::string text_;
};

const char* shapeOf(hipGraphNodeType type) {
  if (type == hipGraphNodeTypeConditional) return "diamond";
  switch (type) {
    case hipGraphNodeTypeKernel: return "octagon";
    case hipGraphNodeTypeMemcpy: return "trapezium";
    case hipGraphNodeTypeMemset: return "invtrapezium";
    default: return "rectangle";
  }
}

}  // namespace

std::string toDot(const Graph& graph, unsigned flags) {
  std::string dot = "digraph dot {\n";
  const auto out = std::back_inserter(dot);
  std::vector<const Graph*> graphs = {&graph};
  for (size_t index = 0; index < graphs.size(); ++index) {
    fmt::format_to(out, "  subgraph cluster_{0} {{\n    label=\"graph_{0}\"; style=dashed;\n",
                   index);
    const auto nameOf = [index](const Node& node) {
      return fmt::format("graph_{}_node_{}", index, node.serial);
    };
    for (const Node& node : graphs[index]->nodes()) {
      Label label(node, flags);
      label.line("{}", node.serial);
      if (node.work) {
        std::visit(label, node.work->operation());
      } else if (node.child == nullptr) {
        label.line("EMPTY");
      }
      for (const Graph* inner = node.child; inner != nullptr; inner = inner->nextBody()) {
        label.line("graph_{}", graphs.size());
        graphs.push_back(inner);
      }
      if (label.wants(hipGraphDebugDotFlagsHandles)) label.line("node {}", fmt::ptr(node.handle));
      fmt::format_to(out, "    {} [shape={}, label={}];\n", nameOf(node), shapeOf(node.type),
                     quoted(std::move(label).text()));
    }
    for (const Node& node : graphs[index]->nodes()) {
      for (const Edge& edge : node.outgoing) {
        fmt::format_to(out, "    {} -> {};\n", nameOf(node), nameOf(*edge.to));
      }
    }
    dot += "  }\n";
  }
  return dot + "}\n";
}

}  // namespace hipshot::graph
