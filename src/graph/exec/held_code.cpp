#include "graph/exec/held_code.hpp"

#include <algorithm>
#include <memory>

namespace hipshot::graph {

void HeldCode::add(const code::KernelOwner& object) {
  const auto place =
      std::ranges::lower_bound(objects_, &object, {}, &Ref<const code::KernelOwner>::get);
  if (place == objects_.end() || place->get() != &object) objects_.emplace(place, &object);
  latest_ = &object;
}

void HeldCode::keepOnly(std::span<const Task> tasks, const channel::Point& lastUse) {
  HeldCode used;
  for (const Task& task : tasks) {
    if (const code::Kernel* kernel = task.kernel()) used.hold(*kernel);
  }
  used.markTidy();
  auto all = std::make_unique<HeldCode>(*this);
  channel::deleteAfter(lastUse, all.get());
  std::ignore = all.release();
  *this = std::move(used);
}

}  // namespace hipshot::graph
