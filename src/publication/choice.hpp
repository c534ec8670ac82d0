#pragma once

#include <memory>

#include "publication/publication.hpp"

namespace hipshot::publication {

// A new one, of the kind that HIPSHOT_PUBLISH asks for, for a graph that begins on that GPU.
std::unique_ptr<Publication> chosen(const device::Device& home);

}  // namespace hipshot::publication
