#include "suite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <stdexcept>

#include "injected/feature_watch.hpp"
#include "launcher/text.hpp"

namespace hipshot::tools::conform {
namespace {

namespace fs = std::filesystem;

// What hip-tests print for a skipped or disabled case.
constexpr std::string_view kSkipMarker = "HIP_SKIP_THIS_TEST";
constexpr int kCatchAllSkipped = 4;

// A case that gave up early was quick and asserted little. Only such a one gets a second look.
constexpr unsigned long kFewAssertions = 100;
constexpr Seconds kQuick{5};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The rest of the line on which `start` last appears.
std::optional<std::string_view> after(std::string_view text, std::string_view start) {
  const size_t position = text.rfind(start);
  if (position == std::string_view::npos) return std::nullopt;
  text.remove_prefix(position + start.size());
  return trimmed(text.substr(0, text.find('\n')));
}

bool fileContains(const fs::path& path, std::string_view literal) {
  std::ifstream file(path, std::ios::binary);
  for (std::string piece; std::getline(file, piece, '\0');) {
    if (contains(piece, literal)) return true;
  }
  return false;
}

// Catch2 reads its argument as a list of patterns and tags, or as an option.
std::string testSpec(std::string_view name) {
  const std::string spec = escaped(name, "\\,[]\"~");
  return spec.starts_with('-') ? '\\' + spec : spec;
}

// From the console reporter's summary; nothing if the process ended before it or ran no case.
std::optional<unsigned long> countAssertions(std::string_view output) {
  std::optional<std::string_view> text = after(output, "All tests passed (");
  if (!text) text = after(output, "\nassertions:");
  if (!text) return std::nullopt;
  unsigned long count = 0;  // stays so for "- none -"
  std::from_chars(text->data(), text->data() + text->size(), count);
  return count;
}

// A case that names a lack has given up, unless it goes on to say what it does instead.
bool admitsSkipping(std::string_view message) {
  std::string lower(message);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto saysAny = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* one) { return contains(lower, one); });
  };
  return saysAny({"skipp", "skip the", "skip test"}) ||
         (saysAny(
              {"does not support", "doesn't support", "does not seem to have", "less than 2"}) &&
          !saysAny({"defaulting to"}));
}

// The messages that follow `heading`, which the console reporter indents and wraps.
std::vector<std::string> messagesUnder(std::string_view output, std::string_view heading) {
  std::vector<std::string> messages;
  for (size_t at = 0; (at = output.find(heading)) != std::string_view::npos;) {
    output.remove_prefix(at + heading.size());
    std::string& message = messages.emplace_back();
    while (output.starts_with("\n  ")) {
      const std::string_view line = output.substr(0, output.find('\n', 1));
      message.append(message.empty() ? "" : " ").append(trimmed(line));
      output.remove_prefix(line.size());
    }
  }
  return messages;
}

std::optional<std::string> findSkipMessage(std::string_view output, std::string_view heading) {
  for (std::string& message : messagesUnder(output, heading)) {
    if (admitsSkipping(message)) return std::move(message);
  }
  return std::nullopt;
}

// A skip that shows in an ordinary run.
std::optional<std::string> findOpenSkip(std::string_view output) {
  if (contains(output, kSkipMarker)) {
    return std::string(after(output, "Reason:").value_or("disabled by the suite"));
  }
  if (contains(after(output, "\ntest cases:").value_or(""), "skipped")) {
    const std::vector<std::string> reasons = messagesUnder(output, "explicitly with message:");
    return reasons.empty() ? "skipped by the case" : reasons.front();
  }
  if (contains(output, fmt::format("{}{}", kFeatureDenied, kImageSupport))) {
    return fmt::format("no {}", kImageSupport);
  }
  return findSkipMessage(output, "warning:");
}

}  // namespace

Suite::Suite(const std::string& path, const Environment& environment)
    : name_(path), path_(fs::absolute(path)) {
  Completion identity;
  try {
    identity = runChild(command({"--libidentify"}, environment));
  } catch (const std::system_error& error) {
    throw std::invalid_argument(fmt::format("cannot run '{}': {}", path, error.code().message()));
  }
  const std::string_view version = after(identity.output, "version:").value_or("");
  if (!after(identity.output, "framework:").value_or("").starts_with("Catch") || version.empty()) {
    throw std::invalid_argument(fmt::format("'{}' does not answer as a Catch2 binary ({})\n{}",
                                            path, identity.describe(),
                                            trimmed(identity.output).substr(0, 1000)));
  }

  // Version 2 exits with the number of cases, and quotes names that start with #.
  const bool isVersion2 = version.starts_with("2.");
  Command list = isVersion2
                     ? command({"--list-test-names-only"}, environment)
                     : command({"--list-tests", "--verbosity=quiet", "--order=decl"}, environment);
  list.keepErrors = false;
  list.maxOutputBytes = size_t{1} << 30;
  const Completion listing = runChild(list);
  if (isVersion2 ? listing.kind != Completion::Kind::Exited : !listing.succeeded()) {
    throw std::invalid_argument(
        fmt::format("'{}' did not list its cases: {}", path, listing.describe()));
  }
  for (std::string_view line : linesOf(listing.output)) {
    if (line.starts_with("\"#") && line.ends_with('"')) line = line.substr(1, line.size() - 2);
    if (!trimmed(line).empty()) cases_.emplace_back(trimmed(line));
  }
  isHipTests_ = fileContains(path_, kSkipMarker);
}

Command Suite::command(std::vector<std::string> arguments, const Environment& environment) const {
  arguments.insert(arguments.begin(), path_);
  return {
      .arguments = std::move(arguments), .environment = environment, .folder = path_.parent_path()};
}

Outcome Suite::run(const std::string& testCase, const Environment& environment,
                   Seconds limit) const {
  // hip-tests apply their list of disabled cases only when the name is the sole argument.
  Command plain = command({testSpec(testCase)}, environment);
  plain.timeLimit = limit;
  Completion completion = runChild(plain);

  Outcome outcome{.verdict = Verdict::Failed, .reason = completion.describe()};
  if (completion.kind == Completion::Kind::TimedOut) {
    outcome.verdict = Verdict::TimedOut;
  } else if (completion.kind == Completion::Kind::Signalled) {
    outcome.verdict = Verdict::Crashed;
  } else if (completion.code == 0 ||
             (completion.code == kCatchAllSkipped &&
              after(completion.output, "\ntest cases:") == "1 | 1 skipped")) {
    outcome = judgeCleanEnd(completion, std::move(plain));
  }
  outcome.elapsed = completion.elapsed;
  if (isFailure(outcome.verdict)) outcome.output = std::move(completion.output);
  return outcome;
}

Outcome Suite::judgeCleanEnd(const Completion& completion, Command again) const {
  if (std::optional<std::string> reason = findOpenSkip(completion.output)) {
    return {Verdict::Skipped, std::move(*reason)};
  }
  const std::optional<unsigned long> assertions = countAssertions(completion.output);
  if (!assertions) return {Verdict::Failed, "ended without a result from Catch2"};

  if (*assertions == 0) {
    if (const auto feature = after(completion.output, kFeatureDenied)) {
      return {Verdict::Skipped, fmt::format("no {}", *feature)};
    }
    if (!isHipTests_) return {Verdict::Skipped, "no assertions"};
    return {.onlyCheckedStatus = true};
  }

  // SUCCEED("skipped...") shows only among the successful assertions. Printing those slows a big
  // case and is not safe with threads, so the verdict proper came from a run without.
  if (*assertions <= kFewAssertions && completion.elapsed <= kQuick) {
    again.arguments.emplace_back("--success");
    if (auto reason = findSkipMessage(runChild(again).output, "PASSED:\nwith message:")) {
      return {Verdict::Skipped, std::move(*reason)};
    }
  }
  return {};
}

}  // namespace hipshot::tools::conform
