// What the process knows once a GPU has gone wrong.

#pragma once

#include "base/error.hpp"

namespace hipshot::device {

// Null until there is one. It then stays, unchanged, for the life of the process.
const Error* firstFault();

}  // namespace hipshot::device
