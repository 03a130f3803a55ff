#include "data/formats/csv_records.h"

#include <algorithm>
#include <utility>

#include "data/table.h"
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
    const std::string_view whole = std::exchange(rest_, rest_.substr(0, kLongestRow + 1));
    for (bool more = true; more && std::ssize(record.cells) <= kMostColumns;) {
      more = read_cell(record.cells.emplace_back(), record);
    }
    record.text = {whole.begin(), rest_.begin()};
    record.is_too_long = record.text.size() > kLongestRow || std::ssize(record.cells) > kMostColumns;
    rest_ = whole.substr(record.is_too_long ? whole.size() : record.text.size());
    if (record.filled() > 0 || record.has_open_quote || record.is_too_long) return true;
  }
  return false;
}

// Many TSV files quote nothing, so there a quote is text unless its partner ends a cell. Two quotes
// that enclose both a tab and a line end belong to different rows.
bool RecordReader::starts_quoted(std::string_view cell) const {
  if (!cell.starts_with('"') || delimiter_ != '\t') return cell.starts_with('"');
  size_t close = cell.find('"', 1);
  while (close != std::string_view::npos && cell.substr(close).starts_with("\"\"")) close = cell.find('"', close + 2);
  if (close == std::string_view::npos) return false;
  const std::string_view inside = cell.substr(0, close);
  const size_t next = cell.find_first_not_of(' ', close + 1);
  const bool ends_cell =
      next == std::string_view::npos || cell[next] == '\t' || cell[next] == '\n' || cell[next] == '\r';
  return ends_cell && (inside.find('\t') == std::string_view::npos || inside.find('\n') == std::string_view::npos);
}

bool RecordReader::read_cell(std::string& cell, Record& record) {
  const std::string_view unspaced = rest_.substr(std::min(rest_.find_first_not_of(' '), rest_.size()));
  const bool is_quoted = starts_quoted(unspaced);
  if (is_quoted) rest_ = unspaced;
  // A doubled quote ends one quoted run and begins the next.
  for (bool first = true; is_quoted && rest_.starts_with('"'); first = false) {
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
  if (const std::string_view core = trimmed(cell); trims_ && core.size() != cell.size()) cell = std::string(core);
  rest_.remove_prefix(end);
  if (rest_.empty()) return false;
  const bool more = rest_[0] == delimiter_;
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  if (!more) ++line_;
  return more;
}

}  // namespace burnish::data
