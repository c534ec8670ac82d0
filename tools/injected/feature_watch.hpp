// Some of AMD's cases return without a word when the device lacks a feature. `hipshot conform`
// preloads a library that writes a line to standard error whenever a query answers "no".

#pragma once

#include <string_view>

namespace hipshot::tools::conform {

inline constexpr std::string_view kFeatureWatchLibrary = "libhipshot-feature-watch.so";

// Starts such a line; the feature follows.
inline constexpr std::string_view kFeatureDenied = "hipshot-conform: the runtime reports no ";

// hip-tests ask for this one only to decide whether to return.
inline constexpr std::string_view kImageSupport = "image support";

}  // namespace hipshot::tools::conform
