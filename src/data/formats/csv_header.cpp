#include "data/formats/csv_header.h"

#include <algorithm>
#include <array>
#include <functional>

#include "core/errors.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Records = std::vector<Record>;

Records first_records(RecordReader reader) {
  constexpr size_t kRowsCompared = 100;
  Records records;
  for (Record record; records.size() < kRowsCompared && reader.next(record);) records.push_back(record);
  return records;
}

bool all_below(const Records& below, size_t column, const std::function<bool(const std::string&)>& test) {
  const auto passes = [&](const Record& record) { return column < record.cells.size() && test(record.cells[column]); };
  return !below.empty() && std::ranges::all_of(below, passes);
}

bool is_usual_name(const std::string& cell) {
  constexpr std::array kNames{"label", "labels", "target", "class", "text", "sentence"};
  return std::ranges::any_of(kNames, [&](std::string_view name) { return same_word(cell, name); });
}

// The one word must not be a slip in a row of data, so it has to begin with a letter and be no name for a gap.
bool has_name_over_numbers(const Record& first, const Records& below) {
  constexpr std::array kGaps{"na", "n/a", "nan", "null", "none", "inf"};
  for (size_t i = 0; i < first.cells.size(); ++i) {
    const std::string& cell = first.cells[i];
    const bool is_gap = std::ranges::any_of(kGaps, [&](std::string_view gap) { return same_word(cell, gap); });
    const bool begins_with_letter = !cell.empty() && static_cast<unsigned char>(cell[0]) >= 'A';
    if (begins_with_letter && !is_gap && !is_number(cell) && all_below(below, i, is_number)) return true;
  }
  return false;
}

// pandas names columns 0, 1, 2 and so on. Two such cells could be data, unless the numbers below have decimal points.
bool counts_columns(const Record& first, const Records& below) {
  size_t count = 0;
  for (const std::string& cell : first.cells) {
    if (is_number(cell) && cell != std::to_string(count++)) return false;
  }
  const auto has_point = [](const std::string& cell) { return cell.find('.') != std::string::npos; };
  return count >= 3 || (count > 0 && first.cells[0] == "0" && all_below(below, 0, has_point));
}

// A row of a label and a text has no numbers either, but its label comes again below.
bool has_word_that_recurs(const Record& first, const Records& below) {
  if (first.filled() > 3) return false;
  return std::ranges::any_of(below, [&](const Record& record) {
    size_t same = 0;
    for (size_t i = 0; i < std::min(first.cells.size(), record.cells.size()); ++i)
      same += !first.cells[i].empty() && first.cells[i] == record.cells[i] && !is_number(first.cells[i]) ? 1 : 0;
    return same > 0 && 2 * same <= first.filled();
  });
}

bool is_sentence(const std::string& cell) {
  const auto spaces = std::ranges::count(cell, ' ');
  return spaces >= 4 || (spaces > 0 && std::string_view(".!?").find(cell.back()) != std::string_view::npos);
}

}  // namespace

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

bool is_header(const Record& first, const RecordReader& below, const std::vector<std::string>& known_names,
               const std::string& path) {
  const auto is_known = [&](const std::string& cell) {
    return !is_number(cell) && std::ranges::count(known_names, cell) > 0;
  };
  if (std::ranges::any_of(first.cells, is_known)) return true;
  const Records rows = first_records(below);
  if (has_name_over_numbers(first, rows) || counts_columns(first, rows)) return true;
  if (has_word_that_recurs(first, rows)) return false;
  if (std::ranges::any_of(first.cells, is_usual_name)) return true;
  if (2 * std::ranges::count_if(first.cells, is_number) >= static_cast<int64_t>(first.filled())) return false;
  if (std::ranges::all_of(first.cells, is_sentence) ||
      (first.filled() <= 3 && std::ranges::any_of(first.cells, is_sentence)))
    return false;
  if (first.filled() == 1 && first.cells[0].find(' ') != std::string::npos && !first.cells[0].starts_with('#')) {
    reject(
        "{}: line {}, {:?}, could be a header or the first text; name it with --text-column if it is a header, or else "
        "put a line with the word text above it",
        path, first.line, first.cells[0]);
  }
  return true;
}

}  // namespace burnish::data
