#include <algorithm>
#include <array>
#include <utility>

#include "import/readers.h"
#include "support/error.h"
#include "support/regex.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

constexpr std::string_view months = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";
constexpr size_t longest_line = 4096;

/// Removes the status word that starts the text.
std::optional<Status> take_status(std::string_view& text) {
  static constexpr std::array<std::pair<std::string_view, Status>, 12> words = {{{"passed", Status::Passed},
                                                                                 {"flaky", Status::Flaky},
                                                                                 {"failed", Status::Failed},
                                                                                 {"error", Status::Failed},
                                                                                 {"errored", Status::Failed},
                                                                                 {"interrupted", Status::Crashed},
                                                                                 {"timed out", Status::TimedOut},
                                                                                 {"timeout", Status::TimedOut},
                                                                                 {"skipped", Status::Skipped},
                                                                                 {"suppressed", Status::Suppressed},
                                                                                 {"cancelled", Status::Suppressed},
                                                                                 {"filtered", Status::Suppressed}}};
  const std::string start = lower_case(text.substr(0, 16)) + " ";
  for (const auto& [word, status] : words) {
    if (!start.starts_with(word) || start[word.size()] != ' ') continue;
    text = trim(text.substr(word.size()));
    return status;
  }
  return std::nullopt;
}

/// "0.100s", "250ms", "1m 3s", "5 min, 12 sec".
std::optional<double> parse_duration(std::string_view text) {
  static const Regex part("([0-9][0-9.,]*) ?(ms|d|h|m|s)");
  std::optional<double> total;
  while (const auto match = part.search(text)) {
    const std::string_view unit = (*match)[2];
    const double scale = unit == "ms" ? 1e-3 : unit == "d" ? 86400 : unit == "h" ? 3600 : unit == "m" ? 60 : 1;
    total = total.value_or(0) + parse_seconds((*match)[1]).value_or(0) * scale;
    text.remove_prefix(unit.data() + unit.size() - text.data());
  }
  return total;
}

/// Seconds east of UTC. Most abbreviations are ambiguous, and leave the times unknown.
std::optional<int> parse_zone(std::string_view zone) {
  if (take_prefix(zone, "UTC") || take_prefix(zone, "GMT")) {
    const int sign = take_prefix(zone, "-") ? -1 : 1;
    take_prefix(zone, "+");
    const int hours = parse_integer(take_until(zone, ':')).value_or(0) % 24;
    return sign * (hours * 3600 + parse_integer(zone).value_or(0) % 60 * 60);
  }
  static constexpr std::array<std::pair<std::string_view, int>, 6> named = {
      {{"PST", -8}, {"PDT", -7}, {"EST", -5}, {"EDT", -4}, {"CET", 1}, {"CEST", 2}}};
  for (const auto& [name, hours] : named) {
    if (zone == name) return hours * 3600;
  }
  return std::nullopt;
}

/// "March 2, 2024 at 9:11:05 AM" or "Mar 2, 9:15 AM", within a text.
struct Date {
  std::string_view before;
  std::string_view after;
  std::optional<int> year;
  int month;
  int day;
  int seconds_into_day;
};

std::optional<Date> find_date(std::string_view text) {
  static const Regex pattern(
      "(^| )(" + std::string(months) +
      ")[a-z]* ([0-9]{1,2}),( ([0-9]{4}),?)?( at)? ([0-9]{1,2}):([0-9]{2})(:([0-9]{2}))?( ?[AP]M)?");
  const auto match = pattern.search(text);
  if (!match) return std::nullopt;
  const auto number = [&](size_t group) { return parse_integer((*match)[group]).value_or(0); };
  const std::string_view half = (*match)[11];
  const int hour = half.empty() ? number(7) : number(7) % 12 + (contains(half, "P") ? 12 : 0);
  const size_t start = (*match)[0].data() - text.data();
  return Date{.before = text.substr(0, start),
              .after = trim(text.substr(start + (*match)[0].size())),
              .year = parse_integer((*match)[5]),
              .month = static_cast<int>(months.find((*match)[2]) / 4 + 1),
              .day = number(3),
              .seconds_into_day = hour * 3600 + number(8) * 60 + number(10)};
}

class PageReader {
 public:
  explicit PageReader(std::string name) : fallback_name_(std::move(name)) {}

  void read_line(std::string_view line, size_t number);
  Imported finish();

 private:
  void read_heading(std::string_view line);
  void read_paging(std::string_view line);
  void end_row();
  std::optional<double> instant(const Date& date) const;
  Target& target();

  std::string fallback_name_;
  Imported result_;
  std::string label_;
  std::optional<Date> target_date_;  // rows leave out the year and the zone
  std::optional<int> zone_;
  bool in_table_ = false;
  std::optional<Status> row_status_;
  std::string row_;  // the cells after the status, which some browsers copy one to a line
  size_t row_line_ = 0;
};

void PageReader::read_line(std::string_view line, size_t number) {
  if (line.empty()) return;
  if (contains(line, "Target status:") || line.starts_with("Items per page")) {
    end_row();
    in_table_ = false;
  }
  if (!in_table_) {
    read_heading(line);
    read_paging(line);
    in_table_ = line.ends_with("Run time");
    if (in_table_) target();
    return;
  }
  std::string_view cells = line;
  if (const auto status = take_status(cells)) {
    end_row();
    row_status_ = status;
    row_ = cells;
    row_line_ = number;
  } else if (const auto date = find_date(row_); row_status_ && (!date || date->after.empty())) {
    if (row_.size() < longest_line) row_.append(" ").append(line);
  } else if (const auto own = find_date(line); own && !own->before.empty() && parse_duration(own->after)) {
    throw InputError("line " + std::to_string(number) + ": the row starts with '" +
                     std::string(take_until(cells, ' ')) +
                     "', which is no status. Copy the table with its first column.");
  } else {
    read_paging(line);
  }
}

void PageReader::read_heading(std::string_view line) {
  if (const size_t label = line.find("//"); label == 0 || line.starts_with('@'))
    label_ = line.substr(0, line.find(' '));
  constexpr std::string_view status_mark = "Target status:";
  if (const size_t at = line.find(status_mark); at != std::string_view::npos) {
    const std::string_view before = trim(line.substr(0, at));
    if (!before.empty()) label_ = before.substr(before.rfind(' ') + 1);
    result_.targets.push_back({.name = label_.empty() ? fallback_name_ : label_});
    std::string_view word = trim(line.substr(at + status_mark.size()));
    target().stated_status = take_status(word);
  }
  if (!contains(line, "Target ran on")) return;
  target_date_ = find_date(line);
  if (!target_date_) return;
  std::string_view rest = target_date_->after;
  if (!rest.starts_with("for ")) zone_ = parse_zone(take_until(rest, ' '));
  target().started = instant(*target_date_);
  target().seconds = parse_duration(rest);
}

void PageReader::read_paging(std::string_view line) {
  static const Regex paging("^[0-9]+ ?[^ 0-9]+ ?[0-9]+ of ([0-9]+)$");
  const auto match = paging.search(line);
  if (!match || result_.targets.empty()) return;
  end_row();
  const size_t shown = target().cases.size();
  if (std::cmp_less_equal(parse_integer((*match)[1]).value_or(0), shown)) return;
  result_.warnings.push_back("the page shows " + std::to_string(shown) + " of " + std::string((*match)[1]) +
                             " cases. Raise \"Items per page\" before copying it.");
}

void PageReader::end_row() {
  if (!row_status_) return;
  Case test;
  test.status = *std::exchange(row_status_, std::nullopt);
  std::string_view name = trim(row_);
  if (const auto date = find_date(name)) {
    test.started = instant(*date);
    test.seconds = parse_duration(date->after);
    name = date->before;
  } else {
    // A case that never began may have no start time.
    static const Regex undated("^[^ ]+( \\(shard [0-9]+\\))?");
    if (const auto match = undated.search(name)) {
      test.seconds = parse_duration(name.substr((*match)[0].size()));
      name = (*match)[0];
    }
  }
  static const Regex shard(" ?\\(shard ([0-9]+)[^)]*\\)$");
  if (const auto match = shard.search(name)) {
    test.shard = parse_integer((*match)[1]);
    name.remove_suffix((*match)[0].size());
  }
  if (name.empty()) throw InputError("line " + std::to_string(row_line_) + ": the row has no name. Copy whole rows.");
  test.name = name;
  target().cases.push_back(std::move(test));
  row_.clear();
}

std::optional<double> PageReader::instant(const Date& date) const {
  if (!zone_ || !target_date_ || !target_date_->year) return std::nullopt;
  const int year = date.year.value_or(*target_date_->year + (date.month < target_date_->month ? 1 : 0));
  return instant_of(year, date.month, date.day, date.seconds_into_day - *zone_);
}

Target& PageReader::target() {
  if (result_.targets.empty()) result_.targets.push_back({.name = label_.empty() ? fallback_name_ : label_});
  return result_.targets.back();
}

Imported PageReader::finish() {
  end_row();
  for (const Target& each : result_.targets) {
    if (!each.cases.empty()) continue;
    result_.warnings.push_back(each.name + " has no rows. Copy the table too, from its heading \"Status\" on.");
  }
  return std::move(result_);
}

}  // namespace

Imported read_resultstore_page(std::string_view text, const std::string& name) {
  if (!contains(text, "Target status:") && !contains(text, "Start time")) return {};
  PageReader reader(name);
  for (size_t number = 1; !text.empty(); ++number) {
    std::string line(take_until(text, '\n').substr(0, longest_line));
    replace_all(line, "\u202F", " ");  // browsers put a narrow space before AM and PM
    reader.read_line(collapse_spaces(line), number);
  }
  return reader.finish();
}

}  // namespace assay
