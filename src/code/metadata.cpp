#include "code/metadata.hpp"

namespace hipshot::code {
namespace {

MessagePackMap mapIn(Bytes encoding) {
  MessagePackReader reader(encoding, "the code object's metadata");
  return MessagePackMap(reader);
}

}  // namespace

MetadataIndex::MetadataIndex(std::span<const Bytes> notes) {
  for (const Bytes note : notes) {
    const MessagePackMap root = mapIn(note);
    root.at("amdhsa.version").openList();
    if (auto target = root.find("amdhsa.target"); target && !isaName) isaName = target->text();
    if (auto list = root.find("amdhsa.kernels")) {
      for (uint32_t left = list->openList(); left > 0; --left) {
        const MessagePackMap kernel(*list);
        kernels.emplace(kernel.text(".name"), kernel.encoding());
      }
    }
    if (auto list = root.find("amdhsa.printf")) {
      for (uint32_t left = list->openList(); left > 0; --left) {
        printfEntries.emplace_back(list->text());
      }
    }
  }
}

std::optional<MessagePackMap> MetadataIndex::describeKernel(std::string_view name) const {
  const auto found = kernels.find(name);
  if (found == kernels.end()) return std::nullopt;
  return mapIn(found->second);
}

}  // namespace hipshot::code
