#pragma once

#include <cstddef>

namespace test {

// How often this thread has called malloc or one of its relatives, from any library.
size_t heapAllocations();

}  // namespace test
