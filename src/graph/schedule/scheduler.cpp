#include "graph/schedule/scheduler.hpp"

#include "graph/schedule/order.hpp"
#include "graph/schedule/placer.hpp"
#include "graph/schedule/stages.hpp"

namespace hipshot::graph {

Schedule makeSchedule(const Topology& topology, std::span<const work::Route> routes,
                      const ScheduleOptions& options) {
  const GraphVector<Vertex> usualOrder = options.learntOrder.empty()
                                             ? topologicalOrder(topology, routes, options.ranks)
                                             : GraphVector<Vertex>();
  const std::span<const Vertex> order = usualOrder.empty() ? options.learntOrder : usualOrder;
  Schedule schedule;
  place(topology, routes, order, options, schedule);
  cutIntoStages(topology, routes, order, options.ringPackets, schedule);
  return schedule;
}

}  // namespace hipshot::graph
