#pragma once

#include <memory>

#include "publication/publication.hpp"

namespace hipshot::publication {

// A new one for a graph that begins on that GPU. It is of the kind that HIPSHOT_PUBLISH asks for,
// or else that `hipshot tune` has stored, or else the host's copy.
std::unique_ptr<Publication> chosen(device::Device& home);

}  // namespace hipshot::publication
