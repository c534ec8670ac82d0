#pragma once

#include <string_view>

namespace hipshot::abi {

// This library's export of that name, or null.
void* findExport(std::string_view name);

}  // namespace hipshot::abi
