#include "data/csv_records.h"

#include <algorithm>

#include "data/text.h"

namespace burnish::data {

size_t Record::filled() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool RecordReader::next(Record& record) {
  while (!rest_.empty()) {
    record.cells.clear();
    record.line = line_;
    record.has_open_quote = false;
    for (bool more = true; more;) more = read_cell(record.cells.emplace_back(), record);
    if (record.filled() > 0 || record.has_open_quote) return true;
  }
  return false;
}

bool RecordReader::read_cell(std::string& cell, Record& record) {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  // A doubled quote ends one quoted run and begins the next.
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const size_t close = rest_.find('"', 1);
    const std::string_view quoted = rest_.substr(first ? 1 : 0, close - (first ? 1 : 0));
    line_ += std::ranges::count(quoted, '\n');
    cell += quoted;
    record.has_open_quote = close == std::string_view::npos;
    rest_.remove_prefix(record.has_open_quote ? rest_.size() : close + 1);
  }
  size_t end = 0;
  while (end < rest_.size() && rest_[end] != delimiter_ && rest_[end] != '\n' && rest_[end] != '\r') ++end;
  cell += rest_.substr(0, end);
  if (const std::string_view core = trimmed(cell); core.size() != cell.size()) cell = std::string(core);
  rest_.remove_prefix(end);
  if (rest_.empty()) return false;
  const bool more = rest_[0] == delimiter_;
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  if (!more) ++line_;
  return more;
}

}  // namespace burnish::data
