// What the self-test's kernel computes. Being constexpr, the host and the GPU both have it.

#pragma once

namespace hipshot::tools::probe {

inline constexpr unsigned kBlockSize = 64;
inline constexpr unsigned kRowWords = 16 * kBlockSize;

// A tiled kernel's workgroups are cubes, and its grid is as high as they are. Its salt picks the
// grid's depth and the size of its dynamic LDS, so an edit changes those too.
inline constexpr unsigned kTileSide = 4;
constexpr unsigned gridDepthFor(unsigned salt) { return 1U << (salt / 16 % 3); }
constexpr unsigned sharedWordsFor(unsigned salt) {
  return salt / 1024 % 2 == 0 ? kBlockSize : 4000;
}

// The words of the first row were written by other workgroups, so they cannot have come from this
// compute unit's own caches. One is the same for a whole workgroup, and takes the scalar cache. The
// word that is replaced counts too, so that no earlier fault is lost.
constexpr unsigned mixedWord(const unsigned* to, const unsigned* first, const unsigned* second,
                             unsigned salt, unsigned block, unsigned item) {
  const unsigned index = block * kBlockSize + item;
  const unsigned uniform = first[(block + 3) * kBlockSize % kRowWords];
  const unsigned other = first[(index + 5 * kBlockSize) % kRowWords];
  return (other ^ other >> 7) * 2654435761U + uniform * 6 + to[index] * 3 + second[index] + salt;
}

}  // namespace hipshot::tools::probe
