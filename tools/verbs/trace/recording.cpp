#include "recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "launcher/text.hpp"

namespace hipshot::tools::tracing {

using namespace trace;

template <class Fixed, class Items>
bool Recording::read(Fixed& fixed, Items& items, size_t count) {
  items.resize(count);
  file_.read(reinterpret_cast<char*>(&fixed), sizeof fixed);
  file_.read(reinterpret_cast<char*>(items.data()),
             static_cast<std::streamsize>(std::span(items).size_bytes()));
  return file_.good();
}

Recording::Recording(const std::filesystem::path& file) : file_(file, std::ios::binary) {
  if (!file_) throw std::runtime_error(fmt::format("cannot read '{}'", file.string()));
  RecordHeader header{};
  if (!read(header, program_, 0) || !read(process_, program_, header.count)) process_ = {};
}

std::string Recording::title() const {
  return fmt::format("{}{} ({})", rank() < 0 ? "" : fmt::format("rank {}: ", rank()), program_,
                     process());
}

Recording::Record Recording::next() {
  std::string text;
  for (RecordHeader header{}; read(header, text, 0);) {
    isPaused_ = false;
    switch (header.type) {
      case RecordHeader::Type::Pause: isPaused_ = read(pause_, text, 0); break;
      case RecordHeader::Type::Process: return {};
      case RecordHeader::Type::Name:
        if (NameRecord record{}; read(record, text, header.count)) {
          names_.resize(std::max<size_t>(names_.size(), record.name + 1));
          names_[record.name] = withoutSignature(text);
        }
        break;
      case RecordHeader::Type::Call:
        if (CallRecord call{}; read(call, text, 0)) return call;
        break;
      case RecordHeader::Type::Graph:
        if (GraphRecord graph{}; read(graph, edges_, header.count)) return Graph{graph, edges_};
        break;
      case RecordHeader::Type::GraphEnd:
        if (GraphEndRecord end{}; read(end, text, 0)) return end;
        break;
      case RecordHeader::Type::Work:
        if (WorkRecord work{}; read(work, activities_, header.count)) {
          std::ranges::sort(activities_, {}, &Activity::begin);
          return Work{work, activities_};
        }
        break;
    }
  }
  return {};
}

std::string_view Recording::nameOf(const Activity& activity) const {
  static constexpr auto kTransfers = std::to_array<std::string_view>(
      {"", "copy to device", "copy to host", "copy on device", "fill", "value wait or write"});
  return activity.kind == Activity::Kind::Kernel
             ? nameOf(activity.kernel)
             : kTransfers.at(static_cast<size_t>(activity.kind));
}

}  // namespace hipshot::tools::tracing
