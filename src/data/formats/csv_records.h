#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace burnish::data {

/// A row of a CSV file, with its cells unquoted and trimmed.
struct Record {
  std::vector<std::string> cells;
  std::string_view text;  // all of it, as written
  int64_t line = 0;       // where it begins, from 1
  bool has_open_quote = false;
  bool is_too_long = false;  // reading stopped within it, at kLongestRow or past kMostColumns

  /// The number of cells up to the last that is not empty.
  size_t filled() const;
};

/// Splits text into records, with the quoting of RFC 4180 and any kind of line end.
class RecordReader {
 public:
  /// Without `trims`, cells keep their spaces.
  RecordReader(std::string_view text, char delimiter, bool trims = true)
      : rest_(text), delimiter_(delimiter), trims_(trims) {}

  /// Skips rows with nothing in them. False at the end.
  bool next(Record& record);

 private:
  /// True if another cell of the row follows.
  bool read_cell(std::string& cell, Record& record);
  bool starts_quoted(std::string_view cell) const;

  std::string_view rest_;
  char delimiter_;
  bool trims_;
  int64_t line_ = 1;
};

}  // namespace burnish::data
