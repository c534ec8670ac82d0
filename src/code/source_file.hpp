#pragma once

#include <cstddef>
#include <span>

namespace hipshot::code {

struct SourceFile {
  const char* name;  // as an #include spells it
  std::span<const std::byte> text;
};

}  // namespace hipshot::code
