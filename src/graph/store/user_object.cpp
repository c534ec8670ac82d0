#include "graph/store/user_object.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/callback_threads.hpp"
#include "base/handle_table.hpp"
#include "base/log.hpp"

namespace hipshot::graph {
namespace {

struct UserObject {
  hipHostFn_t destructor;
  void* data;
  uint64_t programReferences;
  uint64_t heldReferences = 0;
};

constinit std::mutex mutex;
constinit HandleTable<UserObject, hipUserObject_t, HandleKind::UserObject> handles;

// Null if it has gone.
UserObject* find(hipUserObject_t handle) {
  require(decltype(handles)::isOfKind(handle), "that is not the handle of a user object");
  return handles.find(handle);
}

// Takes the object out of the table if it has no references left.
std::unique_ptr<UserObject> takeIfUnused(hipUserObject_t handle) {
  UserObject* object = handles.find(handle);
  if (object->programReferences + object->heldReferences != 0) return nullptr;
  handles.erase(handle);
  return std::unique_ptr<UserObject>(object);
}

void destroyIfUnused(hipUserObject_t handle, std::unique_lock<std::mutex>& lock) {
  const std::unique_ptr<UserObject> unused = takeIfUnused(handle);
  lock.unlock();
  if (unused) unused->destructor(unused->data);
}

}  // namespace

hipUserObject_t createUserObject(hipHostFn_t destructor, void* data, uint32_t references) {
  auto object = std::make_unique<UserObject>(destructor, data, references);
  hipUserObject_t handle = handles.insert(object.get());
  std::ignore = object.release();
  return handle;
}

void retainUserObject(hipUserObject_t object, uint32_t count) {
  const std::scoped_lock lock(mutex);
  if (UserObject* found = find(object)) found->programReferences += count;
}

void releaseUserObject(hipUserObject_t object, uint32_t count) {
  std::unique_lock lock(mutex);
  UserObject* found = find(object);
  if (found == nullptr || found->programReferences < count) return;
  found->programReferences -= count;
  destroyIfUnused(object, lock);
}

UserObjects::UserObjects(const UserObjects& other) {
  if (other.empty()) return;
  const std::scoped_lock lock(mutex);
  counts_ = other.counts_;
  for (const auto& [handle, count] : counts_) handles.find(handle)->heldReferences += count;
}

UserObjects::~UserObjects() {
  if (empty()) return;
  const std::scoped_lock lock(mutex);
  for (const auto& [handle, count] : counts_) {
    handles.find(handle)->heldReferences -= count;
    const std::unique_ptr<UserObject> unused = takeIfUnused(handle);
    if (!unused) continue;
    try {
      runOnCallbackThread([object = *unused] { object.destructor(object.data); });
    } catch (const std::exception&) {
      report("there is no thread to run a user object's destructor on");
    }
  }
}

void UserObjects::retain(hipUserObject_t object, uint32_t count, bool move) {
  const std::scoped_lock lock(mutex);
  UserObject* found = find(object);
  if (found == nullptr) return;
  counts_[object] += count;
  found->heldReferences += count;
  if (move) found->programReferences -= std::min<uint64_t>(count, found->programReferences);
}

void UserObjects::release(hipUserObject_t object, uint32_t count) {
  std::unique_lock lock(mutex);
  UserObject* found = find(object);
  const auto held = counts_.find(object);
  if (held == counts_.end() || held->second < count) return;
  found->heldReferences -= count;
  held->second -= count;
  if (held->second == 0) counts_.erase(held);
  destroyIfUnused(object, lock);
}

}  // namespace hipshot::graph
