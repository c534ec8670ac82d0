// The way from an export to its body. The exported symbol only jumps, along its route:
//
//   export ──────────────────────────► slot ──► [a tool's wrapper] ──► body
//      └──► observed entry, if needed ──┘
//
// A body calls other bodies directly, so that an observer sees each of the program's calls once.

#pragma once

namespace hipshot::abi {

// For when an observer of calls has come or gone.
void updateRoutes() noexcept;

}  // namespace hipshot::abi
