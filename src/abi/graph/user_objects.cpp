#include <climits>

#include "abi/graph/nodes.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

unsigned checked(unsigned count) {
  require(count != 0 && count <= INT_MAX, "a count of references lies between 1 and INT_MAX");
  return count;
}

}  // namespace

hipError_t hipUserObjectCreate(hipUserObject_t* object, void* data, hipHostFn_t destructor,
                               unsigned references, unsigned flags) {
  return call([&] {
    hipUserObject_t& created = deref(object);
    require(destructor != nullptr, "the destructor is null");
    require(flags == hipUserObjectNoDestructorSync, "hipUserObjectNoDestructorSync is required");
    created = graph::createUserObject(destructor, data, checked(references));
  });
}

hipError_t hipUserObjectRetain(hipUserObject_t object, unsigned count) {
  return call([&] { graph::retainUserObject(object, checked(count)); });
}

hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned count) {
  return call([&] { graph::releaseUserObject(object, checked(count)); });
}

hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count,
                                    unsigned flags) {
  return call([&] {
    require(flags == 0 || flags == hipGraphUserObjectMove, "unknown flags");
    graphOf(graph).userObjects.retain(object, checked(count), flags == hipGraphUserObjectMove);
  });
}

hipError_t hipGraphReleaseUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count) {
  return call([&] { graphOf(graph).userObjects.release(object, checked(count)); });
}
