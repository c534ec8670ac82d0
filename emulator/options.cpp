#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <stdexcept>

namespace hipshot::emulator {
namespace {

// In the order of Profile.
constexpr std::array kProfileNames{"gfx90a-ext", "gfx90a",  "gfx942", "gfx1100",
                                   "gfx1101",    "gfx1102", "gfx1103"};

[[noreturn]] void refuse(std::string_view word, const std::string& reason) {
  throw std::invalid_argument("emulator option '" + std::string(word) + "' " + reason);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::uint64_t parseNumber(std::string_view word, std::string_view digits, std::uint64_t least,
                          std::uint64_t most) {
  std::uint64_t number = 0;
  const char* first = digits.data();
  const char* last = first + digits.size();
  const auto [end, error] = std::from_chars(first, last, number);
  if (error != std::errc{} || end != last || number < least || number > most) {
    refuse(word,
           "needs a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return number;
}

size_t parseWay(std::string_view word, std::string_view name) {
  constexpr std::array kNames{"host", "device", "pm4"};  // in the order of Way
  const auto* way = std::ranges::find(kNames, name);
  if (way == kNames.end()) refuse(word, "needs one of host, device and pm4");
  return way - kNames.begin();
}

void apply(std::string_view word, Options& options) {
  const size_t equals = word.find('=');
  const std::string_view name = trim(word.substr(0, equals));
  const std::string_view value =
      equals == std::string_view::npos ? "" : trim(word.substr(equals + 1));

  if (name == "gpus") {
    options.gpus = static_cast<unsigned>(parseNumber(word, value, 1, kMaxGpus));
  } else if (name == "seed") {
    options.seed = parseNumber(word, value, 0, std::numeric_limits<std::uint64_t>::max());
  } else if (name == "slow") {
    options.slowMicroseconds = parseNumber(word, value, 0, 10'000'000);
  } else if (name == "slow-way") {
    options.slowWays.set(parseWay(word, value));
  } else if (name == "wrong-way") {
    options.wrongWays.set(parseWay(word, value));
  } else if (name == "hung-way") {
    options.hungWays.set(parseWay(word, value));
  } else if (name == "run") {
    if (value.empty()) refuse(word, "needs the start of a kernel's name, as in run=PREFIX");
    options.runPrefixes.emplace_back(value);
  } else if (word == "skip-shaders") {
    options.skipShaders = true;
  } else if (word == "small-bar") {
    options.smallBar = true;
  } else if (word == "strict" || word == "index-last") {
    options.indexLast |= word == "index-last";
    options.strict = true;
    options.seed = options.seed.value_or(0);
  } else if (word == "xgmi") {
    options.xgmi = true;
  } else if (word == "stats") {
    options.stats = true;
  } else if (word == "apu") {
    options.apu = true;
  } else if (const auto* profile = std::ranges::find(kProfileNames, word);
             profile != kProfileNames.end()) {
    options.profile = static_cast<Profile>(profile - kProfileNames.begin());
  } else {
    std::string known =
        "apu, gpus=N, index-last, run=PREFIX, seed=N, skip-shaders, slow=MICROSECONDS, small-bar, "
        "stats, strict, xgmi, slow-way=WAY, wrong-way=WAY, hung-way=WAY";
    for (const char* other : kProfileNames) known.append(", ").append(other);
    refuse(word, "is unknown; the options are " + known);
  }
}

}  // namespace

const char* nameOf(Profile profile) { return kProfileNames.at(static_cast<size_t>(profile)); }

Options parseOptions(std::string_view text) {
  Options options;
  while (!text.empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    if (const std::string_view word = trim(text.substr(0, comma)); !word.empty()) {
      apply(word, options);
    }
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  if (options.apu && options.smallBar) {
    refuse("small-bar", "cannot go with 'apu', whose memory is all the host's");
  }
  return options;
}

}  // namespace hipshot::emulator
