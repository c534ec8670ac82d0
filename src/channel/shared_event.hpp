// What the processes that share an event know of it: how many records have been made, and which of
// them have been reached. Streams report and await that with host functions.
//
// Lifetime:  each process's event holds it, and so does each host function until it has run.
// Threading: any thread of any process may use it.

#pragma once

#include <memory>
#include <string>

#include "base/hip.hpp"

namespace hipshot::channel {

class SharedEvent {
 public:
  // Other processes can open it until it is destroyed.
  SharedEvent();
  explicit SharedEvent(const hipIpcEventHandle_t& handle);
  SharedEvent(const SharedEvent&) = delete;
  SharedEvent& operator=(const SharedEvent&) = delete;
  ~SharedEvent();

  hipIpcEventHandle_t handle() const;

  // Records count from 1, over all processes.
  uint64_t latestRecord() const;
  // Returns a new one. It first waits if the record that came 4,095 before has not been reached.
  uint64_t addRecord();
  void markReached(uint64_t record);
  bool hasReached(uint64_t record) const;
  void waitFor(uint64_t record) const;

 private:
  struct Records;

  void map(int flags);

  std::string name_;
  Records* records_ = nullptr;
};

}  // namespace hipshot::channel
