// Resources of the program that live as long as the graphs that use them.
//
// An object's references are either the program's or a holder's, and nobody can release another's.
// HIP's tests require success for a release of more than the caller has, and for any call on an
// object that has gone. Such calls change nothing.
//
// Threading: one lock guards all objects and holders.

#pragma once

#include <cstdint>
#include <map>

#include "base/hip.hpp"

namespace hipshot::graph {

hipUserObject_t createUserObject(hipHostFn_t destructor, void* data, uint32_t references);
void retainUserObject(hipUserObject_t object, uint32_t count);
// If these are the last references, the destructor has run when it returns.
void releaseUserObject(hipUserObject_t object, uint32_t count);

// The references of one graph or exec. A copy has as many again. Objects that go with a holder are
// destroyed on a callback thread.
class UserObjects {
 public:
  UserObjects() = default;
  UserObjects(const UserObjects& other);
  UserObjects& operator=(UserObjects other) noexcept {
    counts_.swap(other.counts_);
    return *this;
  }
  ~UserObjects();

  bool empty() const { return counts_.empty(); }

  // With `move`, the program gives up as many references as it has of them.
  void retain(hipUserObject_t object, uint32_t count, bool move);
  // If these are the last references, the destructor has run when it returns.
  void release(hipUserObject_t object, uint32_t count);

 private:
  std::map<hipUserObject_t, uint64_t> counts_;  // none is zero
};

}  // namespace hipshot::graph
