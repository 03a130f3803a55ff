#include "data/formats/csv.h"

#include <algorithm>
#include <map>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/formats/cells.h"
#include "data/formats/csv_header.h"
#include "data/text.h"

namespace burnish::data {
namespace {

constexpr int kRowsLookedAt = 100;
constexpr size_t kBytesLookedAt = size_t{4} << 20;  // under a wrong delimiter, a quote may never seem to close

struct Dialect {
  char delimiter = ',';
  size_t width = 1;
};

// The delimiter that gives the most of the first rows one width. The comma comes last, as it may be a decimal mark.
Dialect find_dialect(std::string_view text) {
  Dialect best;
  int most_rows = 0;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    std::map<size_t, int> rows_by_width;
    RecordReader reader(text, delimiter);
    Record record;
    int undivided = 0;  // if most rows are, the delimiter only occurs within a lone column's texts
    for (int i = 0; i < kRowsLookedAt && reader.next(record); ++i) {
      ++rows_by_width[record.filled()];
      undivided += record.cells.size() == 1 ? 1 : 0;
    }
    for (const auto& [width, rows] : rows_by_width) {
      const bool is_wider_tie = rows == most_rows && delimiter == best.delimiter;
      if (width > 1 && rows >= undivided && (rows > most_rows || is_wider_tie)) {
        best = {delimiter, width};
        most_rows = rows;
      }
    }
  }
  return best;
}

// "1,234" may be a thousand and more. Only semicolons between the cells, or another cell like "1,5", say that it is
// not.
char find_decimal_mark(const Array& text, char delimiter) {
  const char needed = delimiter == ',' ? '"' : ',';
  bool is_possible = false;
  for_each_piece(
      text, [&](std::string_view piece) { is_possible = is_possible || piece.find(needed) != std::string_view::npos; });
  if (!is_possible) return '.';
  bool says_comma = false;
  Scan scan(text);
  RecordReader reader(text_of(text), delimiter);
  for (Record record; reader.next(record); scan.reach(std::to_address(record.text.begin()))) {
    for (const std::string& cell : record.cells) {
      const size_t mark = cell.find_first_of(".,");
      if (mark == std::string::npos || !is_number(cell)) continue;
      const bool may_group_thousands = cell.size() - mark == 4 && !cell.starts_with('0') && !cell.starts_with("-0");
      if (cell[mark] == '.' && !may_group_thousands) return '.';
      says_comma = says_comma || (cell[mark] == ',' && (delimiter == ';' || !may_group_thousands));
    }
  }
  return says_comma ? ',' : '.';
}

// A spreadsheet may save 1 234 or 1,234.5. But 1,234 alone may be a decimal with the wrong mark.
std::optional<double> number_in_cell(std::string_view cell, char mark) {
  if (const auto number = parse_number(cell, mark)) return number;
  constexpr std::string_view kDigits = "0123456789";
  const size_t sign = cell.starts_with('-') ? 1 : 0;
  const size_t lead = cell.find_first_not_of(kDigits, sign);
  if (lead == std::string_view::npos || lead == sign || lead > sign + 3 || cell[sign] == '0') return std::nullopt;
  for (const std::string_view separator :
       {mark == '.' ? "," : ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"}) {
    std::string plain(cell.substr(0, lead));
    std::string_view rest = cell.substr(lead);
    int groups = 0;
    for (const size_t end = separator.size() + 3; rest.starts_with(separator); rest.remove_prefix(end), ++groups) {
      if (std::min(rest.find_first_not_of(kDigits, separator.size()), rest.size()) != end) return std::nullopt;
      plain += rest.substr(separator.size(), 3);
    }
    if (groups == 0) continue;
    const bool is_ambiguous = (separator == "," || separator == ".") && groups == 1 && rest.empty();
    if (is_ambiguous || !(rest.empty() || rest[0] == mark)) return std::nullopt;
    return parse_number(plain.append(rest), mark);
  }
  return std::nullopt;
}

void require_whole(const Record& record, const std::string& path) {
  if (record.has_open_quote) reject("{}: a quote on line {} is never closed; close it", path, record.line);
  if (!record.is_too_long) return;
  require_few_columns(std::ssize(record.cells), fmt::format("{}, line {}", path, record.line));
  reject("{}: line {} is longer than {} MiB; split it", path, record.line, kLongestRow >> 20);
}

bool is_title(const Record& record, size_t width) {
  return width > 1 && !record.has_open_quote && std::ranges::none_of(record.cells, is_number) &&
         (record.filled() == 1 || record.cells.size() < width);
}

// pandas writes its index with no name, and calls that column "Unnamed: 0" when it reads the file again.
bool is_unnamed(const Column& column) { return column.name.empty() || column.name.starts_with("Unnamed: "); }

Sheet::CellReader cell_reader(char delimiter, bool trims) {
  return [=](std::string_view row, size_t column) {
    Record record;
    RecordReader(row, delimiter, trims).next(record);
    return column < record.cells.size() ? record.cells[column] : "";
  };
}

}  // namespace

std::vector<Column> read_csv(const Array& text, const std::string& path, const std::vector<std::string>& known_names,
                             std::vector<std::string>& notes) {
  const Dialect dialect = find_dialect(text_of(text).substr(0, kBytesLookedAt));
  const char decimal_mark = find_decimal_mark(text, dialect.delimiter);
  Scan scan(text);
  RecordReader reader(text_of(text), dialect.delimiter);
  Record record;
  const auto next = [&] {
    const bool found = reader.next(record);
    if (found) require_whole(record, path);
    if (found) scan.reach(std::to_address(record.text.begin()));
    return found;
  };
  bool more = next();
  for (; more && is_title(record, dialect.width); more = next()) {
    notes.push_back(fmt::format("{}: line {} is taken as a title, and skipped", path, record.line));
  }

  const bool has_header = more && is_header(record, reader, known_names, path);
  if (more && !has_header) notes.push_back(path + ": it has no header, so its columns are named 1, 2 and so on");
  if (has_header && record.cells[0].starts_with("# ")) record.cells[0].erase(0, 2);  // as numpy.savetxt writes it
  const size_t width = std::max(dialect.width, record.filled());
  record.cells.resize(width);
  // Texts keep their spaces, unless the header shows that they only set the cells apart.
  const bool is_spaced = has_header && record.text.find(std::string{dialect.delimiter, ' '}) != std::string_view::npos;
  Sheet sheet(text);
  std::vector<Cells>& columns = sheet.columns;
  for (size_t i = 0; i < width; ++i) {
    const std::string name = has_header ? record.cells[i] : std::to_string(i + 1);
    const std::string label = fmt::format("{}, column {}", path, i + 1) + (has_header ? " ('" + name + "')" : "");
    columns.emplace_back(name, label);
  }
  if (has_header) more = next();
  if (!more) reject("{}: it has no rows of data; give at least one below the header", path);

  for (; more; more = next()) {
    if (record.cells.size() < width || record.filled() > width) {
      reject("{}: line {} has {} cells where the others have {}; correct or remove it", path, record.line,
             record.filled(), width);
    }
    for (size_t i = 0; i < width; ++i) {
      const auto number = number_in_cell(record.cells[i], decimal_mark);
      number ? columns[i].add_number(*number) : columns[i].add_word(record.cells[i], record.line);
    }
    sheet.end_row(record.text, record.line);
  }
  std::vector<Column> finished = sheet.finish(cell_reader(dialect.delimiter, is_spaced));
  for (size_t i = 0; i < width; ++i) {
    if (is_unnamed(finished[i])) notes.push_back(fmt::format("{}: column {} has no name, and is skipped", path, i + 1));
  }
  std::erase_if(finished, is_unnamed);
  return finished;
}

}  // namespace burnish::data
