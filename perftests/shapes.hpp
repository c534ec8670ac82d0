// The graphs that the benchmarks use, as plain data.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hipshot::perf {

// Kernel 0 is the spinning kernel of every shape but `decode`, which has the others.
inline constexpr size_t kKernelCount = 49;
inline constexpr size_t kMaxArgumentBytes = 4096;

constexpr size_t argumentBytesOf(size_t kernel) {
  constexpr std::array<size_t, 12> kSizes = {16,  32,  48,  64,  64,   96,
                                             128, 128, 192, 256, 1024, 4096};
  return kSizes.at(kernel % kSizes.size());
}

struct Node {
  enum class Kind : std::uint8_t { Kernel, Copy, Fill, Empty };

  Kind kind = Kind::Kernel;
  std::uint8_t kernel = 0;
  std::vector<std::uint32_t> dependencies;  // distinct, earlier nodes
};

struct Shape {
  std::string name;
  std::vector<Node> nodes;

  // Whether that node depends on the one before it and on no other; the first, on none.
  bool continuesChain(size_t node) const;
  bool isChain() const;
  size_t workNodes() const;  // those that are not empty
};

inline constexpr std::array<std::string_view, 4> kReferenceShapes = {"straight", "parallel",
                                                                     "hexagon", "mixed"};
inline constexpr std::array<std::string_view, 5> kScalableShapes = {"chain", "chains", "diamonds",
                                                                    "fan", "random"};
inline constexpr size_t kMaxNodes = 1'000'000;

// `length` is that of a chain or branch and `width` the number of branches; absent, they are those
// of AMD's topology benchmark. Both functions throw std::invalid_argument.
Shape referenceShape(std::string_view name, std::optional<size_t> length = {},
                     std::optional<size_t> width = {});

// A reference shape's name, "decode", or NAME:NODES[:SEED] for a scalable one or "decode".
Shape parseShape(std::string_view spec);

}  // namespace hipshot::perf
