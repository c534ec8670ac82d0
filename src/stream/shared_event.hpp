// What the processes that share an event know of it: how many records have been made, and which of
// them have been reached. Streams report and await that with host functions.
//
// Lifetime:  each process's event holds it, and so does each host function until it has run.
// Threading: any thread of any process may use it.

#pragma once

#include <memory>
#include <string>

#include "base/hip.hpp"

namespace hipshot::stream {

class Stream;

class SharedEvent : public std::enable_shared_from_this<SharedEvent> {
 public:
  // Other processes can open it until it is destroyed.
  SharedEvent();
  explicit SharedEvent(const hipIpcEventHandle_t& handle);
  SharedEvent(const SharedEvent&) = delete;
  SharedEvent& operator=(const SharedEvent&) = delete;
  ~SharedEvent();

  hipIpcEventHandle_t handle() const;

  // It first waits if the record that came kSlots before has not been reached.
  void record(Stream& stream);
  // These mean the latest record by any process.
  void makeWait(Stream& stream);
  bool query() const;
  void synchronize() const;

 private:
  struct Records;

  void map(int flags);
  bool hasReached(uint64_t record) const;
  void waitFor(uint64_t record) const;

  std::string name_;
  Records* records_ = nullptr;
};

}  // namespace hipshot::stream
