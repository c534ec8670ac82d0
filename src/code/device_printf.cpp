#include "code/device_printf.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <climits>
#include <cstdio>

namespace hipshot::code {
namespace {

class Arguments {
 public:
  explicit Arguments(std::span<const uint64_t> words) : words_(words) {}

  bool empty() const { return words_.empty(); }

  uint64_t takeWord() {
    const uint64_t word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  std::string takeString() {
    std::string_view text(reinterpret_cast<const char*>(words_.data()), words_.size_bytes());
    text = text.substr(0, text.find('\0'));
    words_ = words_.subspan(std::min(text.size() / sizeof(uint64_t) + 1, words_.size()));
    return std::string(text);
  }

 private:
  std::span<const uint64_t> words_;
};

// What stands between a percent sign and its conversion letter.
struct Modifiers {
  // Flags, width and precision, for the host's printf.
  std::string layout() const {
    return fmt::format("%{}{}{}", flags, width != 0 ? std::to_string(width) : "",
                       precision >= 0 ? fmt::format(".{}", precision) : "");
  }

  // A string's precision only ever shortens it.
  bool isWithinLimit(char letter) const {
    return std::abs(width) <= kMostPrintfFieldBytes &&
           (precision <= kMostPrintfFieldBytes || letter == 's');
  }

  std::string_view flags;
  int64_t width = 0;       // a negative one aligns to the left
  int64_t precision = -1;  // a negative one is none
  std::string_view length;
};

std::string_view takeRun(std::string_view& format, std::string_view characters) {
  const std::string_view run = format.substr(0, format.find_first_not_of(characters));
  format.remove_prefix(run.size());
  return run;
}

bool takePrefix(std::string_view& format, char prefix) {
  const bool isThere = format.starts_with(prefix);
  if (isThere) format.remove_prefix(1);
  return isThere;
}

// Digits, of which none mean zero, or a star.
int takeNumber(std::string_view& format, Arguments& arguments) {
  if (takePrefix(format, '*'))
    return arguments.empty() ? 0 : static_cast<int>(arguments.takeWord());
  const std::string_view digits = takeRun(format, "0123456789");
  int number = digits.empty() ? 0 : INT_MAX;  // which stays if they overflow
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

Modifiers takeModifiers(std::string_view& format, Arguments& arguments) {
  Modifiers modifiers;
  modifiers.flags = takeRun(format, "-+ #0");
  modifiers.width = takeNumber(format, arguments);
  if (takePrefix(format, '.')) modifiers.precision = takeNumber(format, arguments);
  modifiers.length = takeRun(format, "hljztL");
  return modifiers;
}

template <class Value>
void appendFormatted(std::string& text, const std::string& conversion, Value value) {
  const int size = std::snprintf(nullptr, 0, conversion.c_str(), value);
  if (size <= 0) return;
  text.resize(text.size() + size);
  std::snprintf(text.data() + text.size() - size, size_t{1} + size, conversion.c_str(), value);
}

// The host's printf gets a conversion that is rebuilt to match the type of its argument.
bool convert(std::string& text, const Modifiers& modifiers, char letter, Arguments& arguments) {
  const auto isOneOf = [letter](std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  if (!modifiers.isWithinLimit(letter)) return false;
  const std::string layout = modifiers.layout();
  const std::string plain = layout + letter;
  if (isOneOf("diouxX") && modifiers.length.find_first_not_of('h') != std::string_view::npos) {
    appendFormatted(text, layout + 'l' + letter, arguments.takeWord());
  } else if (isOneOf("diouxX")) {
    appendFormatted(text, layout + std::string(modifiers.length) + letter,
                    static_cast<int>(arguments.takeWord()));
  } else if (isOneOf("fFeEgGaA")) {
    appendFormatted(text, plain, std::bit_cast<double>(arguments.takeWord()));
  } else if (letter == 'c') {
    appendFormatted(text, plain, static_cast<int>(arguments.takeWord()));
  } else if (letter == 's') {
    appendFormatted(text, plain, arguments.takeString().c_str());
  } else if (letter == 'p') {
    appendFormatted(text, plain, reinterpret_cast<void*>(arguments.takeWord()));
  } else if (letter == 'n') {
    arguments.takeWord();  // It points into the GPU's memory.
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::string formatDevicePrintf(std::span<const uint64_t> words) {
  Arguments arguments(words);
  const std::string wholeFormat = arguments.takeString();
  std::string text;
  for (std::string_view format = wholeFormat;; format.remove_prefix(1)) {
    const size_t percent = format.find('%');
    text += format.substr(0, percent);
    if (percent == std::string_view::npos) return text;
    format.remove_prefix(percent + 1);
    if (format.starts_with('%')) {
      text += '%';
      continue;
    }
    const Modifiers modifiers = takeModifiers(format, arguments);
    if (format.empty() || arguments.empty() ||
        !convert(text, modifiers, format.front(), arguments)) {
      return text;
    }
  }
}

}  // namespace hipshot::code
