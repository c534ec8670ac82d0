#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "launcher/text.hpp"

namespace hipshot::tools::conform {
namespace {

// Of a failure's output, the XML holds the end; the log file holds more.
constexpr size_t kJunitOutputBytes = 16384;

auto count(std::span<const CaseResult> results, size_t column, Verdict verdict) {
  return std::ranges::count_if(results, [&](const CaseResult& result) {
    return result.outcomes[column].verdict == verdict;
  });
}

std::string formatExceptions(std::span<const Runtime> runtimes,
                             std::span<const CaseResult> results) {
  const auto isException = [](const Outcome& one) { return one.verdict != Verdict::Passed; };
  std::string rows;
  for (const CaseResult& result : results) {
    const auto first = std::ranges::find_if(result.outcomes, isException);
    if (first == result.outcomes.end()) continue;
    for (const Outcome& one : result.outcomes) rows += fmt::format("{:11}", nameOf(one.verdict));
    rows += fmt::format("{}: {}\n", result.name, first->reason);
  }
  if (rows.empty()) return rows;
  std::string heading;
  for (const Runtime runtime : runtimes) heading += fmt::format("{:11}", nameOf(runtime));
  return fmt::format("{}case\n{}\n", heading, rows);
}

std::string formatCase(const std::string& suiteName, const std::string& name,
                       const Outcome& outcome) {
  std::string xml = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                                suiteName, xmlEscaped(name), outcome.elapsed.count());
  if (outcome.verdict == Verdict::Passed) return xml + "/>\n";
  if (outcome.verdict == Verdict::Skipped) {
    return fmt::format("{}><skipped message=\"{}\"/></testcase>\n", xml,
                       xmlEscaped(outcome.reason));
  }
  std::string_view output = outcome.output;
  output.remove_prefix(output.size() - std::min(output.size(), kJunitOutputBytes));
  return fmt::format("{0}><{1} type=\"{2}\" message=\"{3}\">{4}</{1}></testcase>\n", xml,
                     outcome.verdict == Verdict::Failed ? "failure" : "error",
                     nameOf(outcome.verdict), xmlEscaped(outcome.reason), xmlEscaped(output));
}

std::string formatSuite(Runtime runtime, size_t column, std::span<const CaseResult> results) {
  const std::string name =
      xmlEscaped(fmt::format("{} on {}", results.front().suite->name(), nameOf(runtime)));
  std::string cases;
  Seconds elapsed{};
  for (const CaseResult& result : results) {
    cases += formatCase(name, result.name, result.outcomes[column]);
    elapsed += result.outcomes[column].elapsed;
  }
  return fmt::format(
      R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">)"
      "\n{}  </testsuite>\n",
      name, results.size(), count(results, column, Verdict::Failed),
      count(results, column, Verdict::Crashed) + count(results, column, Verdict::TimedOut),
      count(results, column, Verdict::Skipped), elapsed.count(), cases);
}

}  // namespace

std::string formatTables(std::span<const Runtime> runtimes, std::span<const CaseResult> results) {
  std::string text = formatExceptions(runtimes, results);
  const auto addRow = [&](std::string_view label, const auto& cell) {
    text += fmt::format("{:11}", label);
    for (size_t column = 0; column < runtimes.size(); ++column) {
      text += fmt::format("{:>9}", cell(column));
    }
    text += '\n';
  };
  addRow("", [&](size_t column) { return nameOf(runtimes[column]); });
  for (const Verdict verdict : kVerdicts) {
    addRow(nameOf(verdict), [&](size_t column) { return count(results, column, verdict); });
  }
  addRow("total", [&](size_t) { return results.size(); });

  for (size_t column = 0; column < runtimes.size(); ++column) {
    const auto weakPasses = std::ranges::count_if(results, [&](const CaseResult& result) {
      const Outcome& outcome = result.outcomes[column];
      return outcome.verdict == Verdict::Passed && outcome.onlyCheckedStatus;
    });
    if (weakPasses > 0) {
      text += fmt::format("{} of {}'s passes checked only that HIP calls succeed.\n", weakPasses,
                          nameOf(runtimes[column]));
    }
  }
  return text;
}

std::string formatJunit(std::span<const Runtime> runtimes, std::span<const CaseResult> results) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(), [&](const CaseResult& result) {
      return result.suite != first->suite;
    });
    for (size_t column = 0; column < runtimes.size(); ++column) {
      xml += formatSuite(runtimes[column], column, {first, last});
    }
    first = last;
  }
  return xml + "</testsuites>\n";
}

}  // namespace hipshot::tools::conform
