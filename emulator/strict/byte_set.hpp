#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>

namespace hipshot::emulator::strict {

inline constexpr uint64_t kPageBytes = 4096;

// Some of the bytes of one page, by lines of 64. A set of whole lines takes no more than two words,
// and no time for each line.
class ByteSet {
 public:
  bool isEmpty() const { return used_ == 0; }
  void clear() { used_ = whole_ = 0; }

  void add(uint64_t first, uint64_t count) {
    const uint64_t end = first + count;
    if ((first | end) % kLineBytes == 0) {
      return addWhole(bits(first / kLineBytes, count / kLineBytes));
    }
    for (; first < end; first = (first | (kLineBytes - 1)) + 1) {
      const uint64_t offset = first % kLineBytes;
      const unsigned line = first / kLineBytes;
      set(line, bytesOf(line) | bits(offset, std::min(end - first, kLineBytes - offset)));
    }
  }

  void add(const ByteSet& other) {
    addWhole(other.whole_);
    forEachBit(other.used_ & ~whole_,
               [&](unsigned line) { set(line, bytesOf(line) | other.bytesOf(line)); });
  }

  void remove(const ByteSet& other) {
    used_ &= ~other.whole_;
    whole_ &= ~other.whole_;
    forEachBit(used_ & other.used_,
               [&](unsigned line) { set(line, bytesOf(line) & ~other.bytesOf(line)); });
  }

  // Calls visit(byte) for each.
  template <class Visit>
  void forEach(Visit visit) const {
    forEachBit(used_, [&](unsigned line) {
      forEachBit(bytesOf(line), [&](unsigned offset) { visit(line * kLineBytes + offset); });
    });
  }

  // The first byte that both sets hold and that is `wanted`.
  template <class Predicate>
  std::optional<unsigned> firstShared(const ByteSet& other, Predicate wanted) const {
    for (uint64_t lines = used_ & other.used_; lines != 0; lines &= lines - 1) {
      const unsigned line = std::countr_zero(lines);
      for (uint64_t bytes = bytesOf(line) & other.bytesOf(line); bytes != 0; bytes &= bytes - 1) {
        const unsigned byte = line * kLineBytes + std::countr_zero(bytes);
        if (wanted(byte)) return byte;
      }
    }
    return std::nullopt;
  }

  std::optional<unsigned> firstShared(const ByteSet& other) const {
    return firstShared(other, [](unsigned /*byte*/) { return true; });
  }

 private:
  static constexpr uint64_t kLineBytes = 64;
  static constexpr uint64_t kAll = ~uint64_t{0};
  using Lines = std::array<uint64_t, kPageBytes / kLineBytes>;

  // `count` is not zero.
  static uint64_t bits(uint64_t lowest, uint64_t count) { return kAll >> (64 - count) << lowest; }

  template <class Visit>
  static void forEachBit(uint64_t mask, Visit visit) {
    for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
  }

  uint64_t bytesOf(unsigned line) const {
    if ((whole_ >> line & 1) != 0) return kAll;
    return (used_ >> line & 1) != 0 ? (*partial_)[line] : 0;
  }

  void addWhole(uint64_t lines) {
    used_ |= lines;
    whole_ |= lines;
  }

  void set(unsigned line, uint64_t bytes) {
    const uint64_t bit = uint64_t{1} << line;
    used_ = bytes != 0 ? used_ | bit : used_ & ~bit;
    whole_ = bytes == kAll ? whole_ | bit : whole_ & ~bit;
    if (bytes == 0 || bytes == kAll) return;
    if (!partial_) partial_ = std::make_unique_for_overwrite<Lines>();
    (*partial_)[line] = bytes;
  }

  uint64_t used_ = 0;  // a bit for each line
  uint64_t whole_ = 0;
  std::unique_ptr<Lines> partial_;  // the bytes of the lines that are used and not whole
};

}  // namespace hipshot::emulator::strict
