// Finds the program's own figures, such as its tokens per second, in the lines that it prints.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hipshot::tools::ab {

// Text to look for, or a regular expression.
class Pattern {
 public:
  struct Match {
    std::string_view whole;
    std::string_view group;  // the first of the expression's; empty if there is none
  };

  // Throws std::invalid_argument if it should be an expression and is none.
  Pattern(std::string text, bool isExpression);

  // The first that is not empty, from that position on. Its views point into `line`.
  std::optional<Match> find(std::string_view line, size_t from = 0) const;

 private:
  struct Expression;

  std::string text_;
  std::shared_ptr<const Expression> expression_;  // null for plain text
};

// What tells one figure of a program from its others: the words before it, or its row's other
// cells.
using Label = std::vector<std::string>;

struct Figure {
  Label label;
  double value;
};

// Reads one stream, line by line.
class FigureReader {
 public:
  explicit FigureReader(Pattern pattern) : pattern_(std::move(pattern)) {}

  // Throws std::invalid_argument if either of two numbers could be meant.
  std::vector<Figure> read(std::string_view line);

 private:
  std::vector<Figure> readText(std::string_view line) const;

  Pattern pattern_;
  std::vector<std::string> headings_;  // by column, of the table that is being printed; see read()
};

}  // namespace hipshot::tools::ab
