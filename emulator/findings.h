// What strict mode has found, for tests.
//
//   auto take = reinterpret_cast<decltype(&hipshotEmulatorTakeFinding)>(
//       dlsym(RTLD_DEFAULT, "hipshotEmulatorTakeFinding"));  // null on a real GPU
//
// Any thread may call these at any time. Outside strict mode they find nothing.
#pragma once

#include <cstddef>

// Moves the oldest finding into `text`, cut to `capacity` bytes with its terminator. False if there
// is none. Only findings that nobody has taken make the process fail.
extern "C" bool hipshotEmulatorTakeFinding(char* text, std::size_t capacity);

// The emulator cannot see the host's loads. This says that the host reads those bytes now, which is
// a finding unless all that GPUs wrote there has been released to it.
extern "C" void hipshotEmulatorHostReads(const void* address, std::size_t bytes);
