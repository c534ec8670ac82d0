#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace hipshot::emulator::strict {

inline constexpr uint64_t kPageBytes = 4096;

// Some of the bytes of one page. An operation costs only as much as the 64-byte lines that it
// meets.
class ByteSet {
 public:
  bool isEmpty() const { return usedLines_ == 0; }
  void clear() { usedLines_ = 0; }

  void add(uint64_t first, uint64_t count) {
    for (const uint64_t end = first + count; first < end; first = (first | 63) + 1) {
      const uint64_t length = std::min(end - first, 64 - first % 64);
      addToLine(first / 64, ~uint64_t{0} >> (64 - length) << first % 64);
    }
  }

  void add(const ByteSet& other) {
    for (uint64_t rest = other.usedLines_; rest != 0; rest &= rest - 1) {
      const unsigned line = std::countr_zero(rest);
      addToLine(line, other.lines_[line]);
    }
  }

  void remove(const ByteSet& other) {
    for (uint64_t rest = usedLines_ & other.usedLines_; rest != 0; rest &= rest - 1) {
      const unsigned line = std::countr_zero(rest);
      lines_[line] &= ~other.lines_[line];
      if (lines_[line] == 0) usedLines_ ^= uint64_t{1} << line;
    }
  }

  // Calls visit(byte) for each.
  template <class Visit>
  void forEach(Visit visit) const {
    firstShared(*this, [&](unsigned byte) {
      visit(byte);
      return false;
    });
  }

  // The first byte that both sets hold and that is `wanted`.
  template <class Predicate>
  std::optional<unsigned> firstShared(const ByteSet& other, Predicate wanted) const {
    for (uint64_t rest = usedLines_ & other.usedLines_; rest != 0; rest &= rest - 1) {
      const unsigned line = std::countr_zero(rest);
      for (uint64_t bytes = lines_[line] & other.lines_[line]; bytes != 0; bytes &= bytes - 1) {
        const unsigned byte = line * 64 + std::countr_zero(bytes);
        if (wanted(byte)) return byte;
      }
    }
    return std::nullopt;
  }

  std::optional<unsigned> firstShared(const ByteSet& other) const {
    return firstShared(other, [](unsigned /*byte*/) { return true; });
  }

 private:
  void addToLine(unsigned line, uint64_t bytes) {
    lines_[line] = (usedLines_ >> line & 1) != 0 ? lines_[line] | bytes : bytes;
    usedLines_ |= uint64_t{1} << line;
  }

  uint64_t usedLines_ = 0;
  std::array<uint64_t, kPageBytes / 64> lines_{};  // only the used ones mean anything
};

}  // namespace hipshot::emulator::strict
