// What the self-test's kernel computes. Being constexpr, the host and the GPU both have it.

#pragma once

namespace hipshot::tools::probe {

inline constexpr unsigned kBlockSize = 64;
inline constexpr unsigned kRowWords = 16 * kBlockSize;

// The word that is read from the first row was written by another workgroup, so it cannot have come
// from this compute unit's own cache.
constexpr unsigned mixedWord(const unsigned* first, const unsigned* second, unsigned salt,
                             unsigned index) {
  const unsigned other = first[(index + 5 * kBlockSize) % kRowWords];
  return (other ^ other >> 7) * 2654435761U + second[index] + salt;
}

}  // namespace hipshot::tools::probe
