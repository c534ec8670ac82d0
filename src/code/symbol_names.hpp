#pragma once

#include <forward_list>
#include <string>
#include <vector>

#include "code/bytes.hpp"

namespace hipshot::code {

// Keeps the names that are registered with one fat binary. A program that registers code by hand
// may pass names on its stack, so those are copied. The compiler's are constants, tens of megabytes
// of them in a framework, and are not even read.
class SymbolNames {
 public:
  // The constants are those of the program or library that `wrapper` lies in, if any.
  explicit SymbolNames(const void* wrapper);

  // The result lasts as long as this object.
  const char* keep(const char* name);

 private:
  std::vector<Bytes> constants_;
  std::forward_list<std::string> copies_;
};

}  // namespace hipshot::code
