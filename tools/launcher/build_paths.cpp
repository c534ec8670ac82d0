#include "build_paths.hpp"

namespace hipshot::tools {

const char* const kStockOfBuild = HIPSHOT_STOCK_LIBRARY;
const char* const kCxxLibraryOfBuild = HIPSHOT_CXX_LIBRARY;

}  // namespace hipshot::tools
