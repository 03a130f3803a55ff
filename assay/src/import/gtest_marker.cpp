#include "import/gtest_marker.h"

#include <array>
#include <utility>

#include "support/text.h"

namespace assay {
namespace {

using Kind = GtestMarker::Kind;
constexpr size_t longest_marker = 16;

std::optional<Kind> kind_of(std::string_view inside) {
  static constexpr std::array<std::pair<std::string_view, Kind>, 8> words = {{{"RUN", Kind::Run},
                                                                              {"OK", Kind::Ok},
                                                                              {"FAILED", Kind::Failed},
                                                                              {"SKIPPED", Kind::Skipped},
                                                                              {"DISABLED", Kind::Disabled},
                                                                              {"PASSED", Kind::Passed},
                                                                              {"==========", Kind::Banner},
                                                                              {"----------", Kind::Rule}}};
  const std::string_view word = trim(inside);
  for (const auto& [spelling, kind] : words) {
    // Pasting collapses the padding but never removes it, and many loggers print "[OK]" and "[FAILED]".
    if (word == spelling && (word.size() < inside.size() || kind == Kind::Banner || kind == Kind::Rule)) return kind;
  }
  return std::nullopt;
}

/// Some web pages drop or spell out the escape byte of the colour reset that follows a marker.
std::string_view without_broken_colour(std::string_view text) {
  const size_t bracket = text.substr(0, 8).find("[m");
  const bool is_reset = bracket != std::string_view::npos && !contains(text.substr(0, bracket), ".");
  return is_reset ? trim(text.substr(bracket + 2)) : text;
}

std::optional<int> leading_count(std::string_view text) {
  const auto count = parse_integer(take_until(text, ' '));
  return text.starts_with("test") ? count : std::nullopt;
}

}  // namespace

std::optional<Status> GtestMarker::verdict() const {
  if (kind == Kind::Ok) return Status::Passed;
  if (kind == Kind::Failed) return Status::Failed;
  if (kind == Kind::Skipped) return Status::Skipped;
  return std::nullopt;
}

std::optional<double> GtestMarker::seconds() const {
  const size_t end = after.rfind(" ms)");
  if (end == std::string_view::npos) return std::nullopt;
  const size_t start = after.rfind('(', end) + 1;
  const auto milliseconds = parse_integer(after.substr(start, end - start));
  return milliseconds && *milliseconds >= 0 ? std::optional(*milliseconds / 1000.0) : std::nullopt;
}

std::optional<int> GtestMarker::announced_cases() const {
  std::string_view text = after;
  return kind == Kind::Banner && take_prefix(text, "Running ") ? leading_count(text) : std::nullopt;
}

std::optional<int> GtestMarker::finished_cases() const {
  return kind == Kind::Banner ? leading_count(after) : std::nullopt;
}

std::optional<std::string_view> GtestMarker::failed_suite() const {
  if (kind != Kind::Failed) return std::nullopt;
  const size_t end = after.find(": SetUpTestSuite or TearDownTestSuite");
  return end == std::string_view::npos ? std::nullopt : std::optional(after.substr(0, end));
}

std::optional<GtestMarker> find_gtest_marker(std::string_view line) {
  for (size_t open = line.find('['); open != std::string_view::npos; open = line.find('[', open + 1)) {
    const size_t length = line.substr(open + 1, longest_marker).find(']');
    if (length == std::string_view::npos) continue;
    if (const auto kind = kind_of(line.substr(open + 1, length))) {
      return GtestMarker{*kind, line.substr(0, open), without_broken_colour(trim(line.substr(open + length + 2)))};
    }
  }
  return std::nullopt;
}

}  // namespace assay
