#include "graph/exec/branches.hpp"

namespace hipshot::graph {
namespace {

using channel::Branch;
using work::Conditional;

struct Place {
  int32_t batch;
  size_t branch;
};

// The branches of one conditional node: its test, then the one after each body.
struct Fork {
  Vertex vertex;
  std::vector<Place> places;
};

void link(const Fork& fork, const Schedule& schedule, const work::Work& work,
          std::span<Branch> branches) {
  const auto leadTo = [&](Place from, Place behind) {
    branches[from.branch].targets.push_back(behind.batch + 1 - from.batch);
  };
  const std::span places = fork.places;
  const Place test = places.front();
  const Place end = places.back();
  const Conditional::Kind kind = std::get<Conditional>(work.operation()).kind;

  branches[test.branch].conditional = Ref(&work);
  if (kind == Conditional::Kind::Switch) {
    for (const Place place : places) leadTo(test, place);
  } else {
    leadTo(test, places[1]);  // the second body or, if there is none, the end
    leadTo(test, test);
  }
  for (const Place exit : places.subspan(1)) leadTo(exit, end);
  if (kind != Conditional::Kind::While) return;

  // A body's signals are numbered between its node's and its exit's.
  Branch& loop = branches[end.branch];
  loop.conditional = Ref(&work);
  leadTo(end, test);
  loop.firstRearmed = schedule.placements[fork.vertex].signal + 1;
  loop.rearmedCount =
      schedule.placements[schedule.batches[end.batch].first].signal + 1 - loop.firstRearmed;
}

}  // namespace

std::vector<Branch> linkBranches(const Schedule& schedule, std::span<const Task> tasks) {
  std::vector<Branch> branches;
  std::vector<Fork> open;
  for (int32_t batch = 0; batch < std::ssize(schedule.batches); ++batch) {
    if (schedule.batches[batch].role != aql::Batch::Role::Branch) continue;
    const Vertex vertex = schedule.batches[batch].first;
    if (schedule.placements[vertex].kind == work::Route::Kind::Branch) open.push_back({vertex});
    Fork& fork = open.back();
    fork.places.push_back({batch, branches.size()});
    branches.emplace_back();
    const work::Work& work = *tasks[fork.vertex].work();
    if (fork.places.size() > std::get<Conditional>(work.operation()).bodyCount) {
      link(fork, schedule, work, branches);
      open.pop_back();
    }
  }
  return branches;
}

}  // namespace hipshot::graph
