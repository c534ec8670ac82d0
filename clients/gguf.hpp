// Writes GGUF version 3, llama.cpp's model format: a header, named values, a list of tensors and
// then their data, each padded to 32 bytes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <vector>

namespace hipshot::clients {

// ggml's own numbers.
enum class Precision : uint32_t { F32 = 0, F16 = 1, Q8 = 8 };

class GgufFile {
 public:
  // T is uint32_t, int32_t, float or std::string, or a vector of one of them.
  template <class T>
  void set(const std::string& key, const T& value) {
    ++valueCount_;
    append(values_, key);
    append(values_, typeOf(value));
    append(values_, value);
  }

  // `shape` starts with the length of a row, which for Q8 is a multiple of 32.
  void addTensor(const std::string& name, const std::vector<uint64_t>& shape, Precision precision,
                 std::span<const float> elements) {
    ++tensorCount_;
    append(tensors_, name);
    append(tensors_, static_cast<uint32_t>(shape.size()));
    for (const uint64_t length : shape) append(tensors_, length);
    append(tensors_, precision);
    append(tensors_, uint64_t{data_.size()});
    for (size_t index = 0; index < elements.size(); ++index) {
      if (precision == Precision::F32) {
        append(data_, elements[index]);
      } else if (precision == Precision::F16) {
        append(data_, static_cast<_Float16>(elements[index]));
      } else if (index % kBlockLength == 0) {
        appendQuantised(elements.subspan(index, kBlockLength));
      }
    }
    pad(data_);
  }

  void write(std::ostream& out) const {
    constexpr uint32_t kVersion = 3;
    std::string header = "GGUF";
    append(header, kVersion);
    append(header, tensorCount_);
    append(header, valueCount_);
    header += values_ + tensors_;
    pad(header);
    out << header << data_;
  }

 private:
  static constexpr size_t kBlockLength = 32;

  static uint32_t typeOf(uint32_t /*value*/) { return 4; }
  static uint32_t typeOf(int32_t /*value*/) { return 5; }
  static uint32_t typeOf(float /*value*/) { return 6; }
  static uint32_t typeOf(const std::string& /*value*/) { return 8; }
  template <class T>
  static uint32_t typeOf(const std::vector<T>& /*value*/) {
    return 9;
  }

  template <class T>
  static void append(std::string& bytes, const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  static void append(std::string& bytes, const std::string& text) {
    append(bytes, uint64_t{text.size()});
    bytes += text;
  }
  template <class T>
  static void append(std::string& bytes, const std::vector<T>& list) {
    append(bytes, typeOf(T{}));
    append(bytes, uint64_t{list.size()});
    for (const T& item : list) append(bytes, item);
  }

  static void pad(std::string& bytes) {
    constexpr size_t kAlignment = 32;
    bytes.append(-bytes.size() % kAlignment, '\0');
  }

  // One scale, and a signed byte for each element.
  void appendQuantised(std::span<const float> block) {
    const auto [least, most] = std::ranges::minmax(block);
    const float scale = std::max(-least, most) / INT8_MAX;
    append(data_, static_cast<_Float16>(scale));
    for (const float element : block) {
      append(data_, static_cast<int8_t>(scale == 0 ? 0 : std::lround(element / scale)));
    }
  }

  uint64_t valueCount_ = 0;
  uint64_t tensorCount_ = 0;
  std::string values_;
  std::string tensors_;
  std::string data_;
};

}  // namespace hipshot::clients
