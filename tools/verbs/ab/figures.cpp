#include "figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <regex>
#include <stdexcept>

#include "base/printable.hpp"
#include "launcher/text.hpp"

namespace hipshot::tools::ab {
namespace {

using Text = std::string_view;

bool isDigit(unsigned char character) { return std::isdigit(character) != 0; }
bool isInWord(unsigned char character) { return std::isalnum(character) != 0 || character == '_'; }

Text viewOf(const std::csub_match& part) {
  return part.matched ? Text(part.first, part.second) : Text();
}

// A comma before groups of three digits separates thousands, and any other is a decimal comma.
const std::string kNumber =
    R"(-?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d+,\d+|\d*\.?\d+)(?:[eE][-+]?\d+)?(?!\.?\d))";

double valueOf(Text number) {
  static const std::regex kThousands(R"(-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?)");
  std::string plain(number);
  if (std::regex_match(plain, kThousands)) std::erase(plain, ',');
  std::ranges::replace(plain, ',', '.');
  const double value = std::strtod(plain.c_str(), nullptr);
  if (std::isfinite(value)) return value;
  throw std::invalid_argument(fmt::format("the figure {} is too large to compare", number));
}

// The first group of the expression's match, or nothing.
Text search(Text text, const std::regex& expression) {
  std::cmatch match;
  return std::regex_search(text.begin(), text.end(), match, expression) ? viewOf(match[1]) : Text();
}

Text numberAtStart(Text text) {
  static const std::regex kAtStart("^\\s*(" + kNumber + ")");
  return search(text, kAtStart);
}

// Of "12.5 ± 0.3" it is the 12.5. The end of a longer number, such as "1.234,5", is none.
Text numberAtEnd(Text text) {
  static const std::regex kAtEnd("(?:^|[^\\w.,]|(?:^|\\D),)(" + kNumber +
                                 ")(?:\\s*(?:±|\\+/?-)\\s*" + kNumber + ")?\\s*$");
  constexpr size_t kMostBytes = 80;
  return search(text.substr(text.size() - std::min(text.size(), kMostBytes)), kAtEnd);
}

// The number that the match names, as in "rate: 12", or else the one that stands beside it.
Text numberOf(const Pattern::Match& match, Text before, Text after, Text line) {
  static const std::regex kAssigned(R"(^[\s"')\]]*[:=][\s"']*()" + kNumber + ")");
  if (const Text number = numberAtStart(match.group); !number.empty()) return number;
  if (const Text number = search(after, kAssigned); !number.empty()) return number;
  const Text earlier = numberAtEnd(before);
  const Text later = numberAtStart(after);
  if (earlier.empty() || match.whole.ends_with(':') || match.whole.ends_with('=')) return later;
  if (later.empty()) return earlier;
  throw std::invalid_argument(
      fmt::format("--figure could mean {} or {} in the line '{}'. Put a group where the number is, "
                  "as in --regex --figure '([0-9.]+) tokens/s'",
                  earlier, later, printable(line)));
}

// Numbers are left out, since times and counts change from line to line, but for that of a rank.
Label wordsOf(Text text) {
  Label words;
  bool followsRank = false;
  for (const auto* start = text.begin();
       (start = std::find_if(start, text.end(), isInWord)) != text.end();) {
    const Text word(start, std::find_if_not(start, text.end(), isInWord));
    if (followsRank || !isDigit(word.front())) words.emplace_back(word);
    followsRank = word == "rank" || word == "Rank";
    start = word.end();
  }
  return words;
}

// Empty unless the line is a row of a table with bars, such as Markdown's.
std::vector<Text> cellsOf(Text line) {
  std::vector<Text> cells;
  line = trimmed(line);
  if (!line.starts_with('|')) return cells;
  for (line.remove_prefix(1); !line.empty();) {
    const Text cell = line.substr(0, line.find('|'));
    cells.push_back(trimmed(cell));
    line.remove_prefix(std::min(cell.size() + 1, line.size()));
  }
  return cells;
}

// Cells with a fraction are measurements themselves, and so differ from run to run.
Label namesOfRow(const std::vector<Text>& cells, const std::vector<std::string>& headings) {
  Label names;
  for (size_t column = 0; column < cells.size(); ++column) {
    const bool isMeasured = numberAtStart(cells[column]).find_first_of(".,") != Text::npos;
    if (headings[column].empty() && !isMeasured) names.emplace_back(cells[column]);
  }
  return names;
}

}  // namespace

struct Pattern::Expression {
  std::regex regex;
};

Pattern::Pattern(std::string text, bool isExpression) : text_(std::move(text)) {
  if (!isExpression) return;
  try {
    expression_ = std::make_shared<Expression>(Expression{std::regex(text_)});
  } catch (const std::regex_error& error) {
    throw std::invalid_argument(
        fmt::format("'{}' is no regular expression: {}", printable(text_), error.what()));
  }
}

std::optional<Pattern::Match> Pattern::find(Text line, size_t from) const {
  if (!expression_) {
    const size_t at = line.find(text_, from);
    return at != Text::npos ? std::optional(Match{line.substr(at, text_.size())}) : std::nullopt;
  }
  namespace flags = std::regex_constants;
  std::cmatch match;
  if (!std::regex_search(
          line.begin() + from, line.end(), match, expression_->regex,
          from == 0 ? flags::match_not_null : flags::match_not_null | flags::match_prev_avail)) {
    return std::nullopt;
  }
  return Match{viewOf(match[0]), viewOf(match[1])};
}

// A row of words, or one in which the pattern has no number, is a table's head. `headings_` then
// keeps the cells that match, and the rows below have their figures in those columns.
std::vector<Figure> FigureReader::read(Text line) {
  std::vector<Figure> figures = readText(line);
  const std::vector<Text> cells = cellsOf(line);
  if (!figures.empty() || cells.empty()) return figures;

  const auto matches = [this](Text cell) { return pattern_.find(cell).has_value(); };
  const auto isWord = [](Text cell) {
    return numberAtStart(cell).empty() && cell.find_first_not_of("-=: ") != Text::npos;
  };
  if (std::ranges::any_of(cells, matches) || std::ranges::all_of(cells, isWord)) {
    headings_.clear();
    for (const Text cell : cells) headings_.emplace_back(matches(cell) ? cell : "");
  } else if (cells.size() == headings_.size()) {
    for (size_t column = 0; column < cells.size(); ++column) {
      const Text number = headings_[column].empty() ? Text() : numberAtStart(cells[column]);
      if (number.empty()) continue;
      figures.push_back({namesOfRow(cells, headings_), valueOf(number)});
      figures.back().label.push_back(headings_[column]);
    }
  }
  return figures;
}

std::vector<Figure> FigureReader::readText(Text line) const {
  std::vector<Figure> figures;
  for (size_t from = 0; const std::optional<Pattern::Match> match = pattern_.find(line, from);) {
    const Text before(line.begin() + from, match->whole.begin());
    const Text number = numberOf(*match, before, Text(match->whole.end(), line.end()), line);
    from = match->whole.end() - line.begin();
    if (number.empty()) continue;
    figures.push_back({wordsOf(Text(before.begin(), number.begin())), valueOf(number)});
    from = std::max<size_t>(from, number.end() - line.begin());
  }
  return figures;
}

}  // namespace hipshot::tools::ab
