// The names and paths of libraries, in fixed buffers.

#pragma once

#include <array>
#include <climits>

namespace hipshot::tools::loader {

using Path = std::array<char, PATH_MAX>;

[[gnu::format(printf, 1, 2)]] Path formatPath(const char* format, ...);

// The executable's own file.
Path executablePath();

const char* fileNameOf(const char* path);
Path folderOf(const char* path);

// Puts the folder of `file` in place of a leading $ORIGIN.
Path expandOrigin(const char* path, const char* file);

// Whether it is a name such as STEM.so.6, or a Python wheel's STEM-1a2b.so.
bool hasStem(const char* name, const char* stem);

// The number after ".so."; 0 if there is none.
long majorOf(const char* name);

}  // namespace hipshot::tools::loader
