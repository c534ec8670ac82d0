// Makes room for the static thread-local storage of the libraries that a program starts with.
//
// glibc normally sizes that storage once it has seen them all. With an auditor it does so before it
// has seen any, and those that need much, such as an allocator or a sanitizer, no longer fit. Room
// for any library cannot be kept in every process, since it comes out of each thread's stack.

#pragma once

#include <cstddef>

namespace hipshot::tools::loader {

// Counts one library. If the room no longer holds them all, the process starts anew with more. None
// of the program's code may have run yet.
void reserveStaticTls(size_t bytes);

}  // namespace hipshot::tools::loader
