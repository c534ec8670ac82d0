#include "base/log.hpp"

#include <cstdio>

namespace hipshot {

void report(std::string_view message) {
  std::fprintf(stderr, "hipshot: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace hipshot
