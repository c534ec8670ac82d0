#include "code/device_printf.hpp"

#include <bit>
#include <cstdio>
#include <optional>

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
  std::string layout = "%";  // flags, width and precision, with stars replaced by their values
  std::string_view length;
};

std::string_view takeRun(std::string_view& format, std::string_view characters) {
  const std::string_view run = format.substr(0, format.find_first_not_of(characters));
  format.remove_prefix(run.size());
  return run;
}

std::optional<Modifiers> takeModifiers(std::string_view& format, Arguments& arguments) {
  Modifiers modifiers;
  for (const char character : takeRun(format, "-+ #0123456789.*")) {
    if (character != '*') {
      modifiers.layout += character;
      continue;
    }
    if (arguments.empty()) return std::nullopt;
    const auto value = static_cast<int>(arguments.takeWord());
    if (value < 0 && modifiers.layout.ends_with('.')) {
      modifiers.layout.pop_back();  // A negative precision is none.
    } else {
      modifiers.layout += std::to_string(value);
    }
  }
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
  const std::string plain = modifiers.layout + letter;
  if (isOneOf("diouxX") && modifiers.length.find_first_not_of('h') != std::string_view::npos) {
    appendFormatted(text, modifiers.layout + 'l' + letter, arguments.takeWord());
  } else if (isOneOf("diouxX")) {
    appendFormatted(text, modifiers.layout + std::string(modifiers.length) + letter,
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
    const std::optional<Modifiers> modifiers = takeModifiers(format, arguments);
    if (!modifiers || format.empty() || arguments.empty() ||
        !convert(text, *modifiers, format.front(), arguments)) {
      return text;
    }
  }
}

}  // namespace hipshot::code
