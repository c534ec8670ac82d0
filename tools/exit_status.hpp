// The command's own exit statuses, as shells, env and timeout use them.

#pragma once

namespace hipshot::tools {

inline constexpr int kBadUsage = 2;
inline constexpr int kOwnFailure = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

}  // namespace hipshot::tools
