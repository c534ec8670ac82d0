#pragma once

#include <memory>

#include "publication/publication.hpp"

namespace hipshot::publication {

// A new one for a graph that begins on that GPU, of the kind that wayOf() names.
std::unique_ptr<Publication> chosen(device::Device& home);

}  // namespace hipshot::publication
