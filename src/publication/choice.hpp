#pragma once

#include <memory>

#include "publication/publication.hpp"

namespace hipshot::publication {

// A new one, of the kind that HIPSHOT_PUBLISH asks for.
std::unique_ptr<Publication> chosen();

}  // namespace hipshot::publication
