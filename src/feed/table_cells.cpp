#include "feed/table_cells.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/formats/cells.h"
#include "data/text.h"

namespace burnish::feed {
namespace {

// "None" is left out: it is a usual category.
bool is_missing_category(std::string_view word) {
  const auto is_it = [&](std::string_view mark) { return data::same_word(word, mark); };
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"}, is_it);
}

data::Dense values_of(const data::Column& column) {
  if (column.values) return *column.values;
  const auto* text = column.as<data::Text>();
  if (text == nullptr) return column.dense();
  data::Dense parsed{{DType::Float64, {text->rows}}};
  parsed.decode = [at = text->at](int64_t first, int64_t count, std::byte* rows) {
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<double*>(rows)[i] = data::parse_number(data::trimmed(at(first + i))).value_or(NAN);
  };
  parsed.cells.text = text->at;
  return parsed;
}

}  // namespace

TableCells::TableCells(const Columns& columns) : columns_(columns) {
  std::vector<data::Column> numeric;
  for (const data::Column* column : columns) {
    const data::Dense values = values_of(*column);
    texts_.push_back(values.cells.text);
    numeric.push_back({column->name, column->place, values});
  }
  Columns each;
  for (const data::Column& column : numeric) each.push_back(&column);
  numbers_ = data::side_by_side(each, DType::Float64);
}

void TableCells::for_each(const std::function<void(int64_t, size_t, double)>& visit) const {
  numbers_.for_each_chunk([&](int64_t first, const Array& rows) {
    const double* number = rows.data<double>();
    for (int64_t row = first; row < first + rows.shape()[0]; ++row) {
      for (size_t column = 0; column < columns_.size(); ++column) visit(row, column, *number++);
    }
  });
}

std::string TableCells::word(int64_t row, size_t column) const {
  return texts_[column] ? data::composed(data::trimmed(texts_[column](row))) : "";
}

std::string TableCells::category(int64_t row, size_t column, double number) const {
  if (!std::isnan(number)) return fmt::to_string(number);
  std::string text = word(row, column);
  return is_missing_category(text) ? "" : text;
}

void TableCells::refuse_word(int64_t row, size_t column, std::string_view more_advice) const {
  const std::string text = word(row, column);
  reject("{}: {} holds {:?}, which is not a number; {}{}", columns_[column]->place, columns_[column]->place_of(row),
         text.substr(0, 40),
         is_formatted_number(text) ? "save the column as plain numbers, with no units or separators"
                                   : "correct it, or leave the cell empty",
         more_advice);
}

bool is_missing_number(std::string_view word) { return is_missing_category(word) || data::same_word(word, "none"); }

bool is_formatted_number(std::string_view word) {
  std::string rest(word);
  for (const std::string_view mark : {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99", "\xE2\x88\x92", "€", "£", "¥"}) {
    for (size_t at = 0; (at = rest.find(mark)) != std::string::npos;) rest.erase(at, mark.size());
  }
  if (rest.find_first_of("0123456789") == std::string::npos) return false;
  const bool is_date = std::ranges::count(rest, '-') >= 2 || std::ranges::count(rest, '/') == 2;
  if (is_date) return rest.find_first_not_of("0123456789-/:.+ TZ") == std::string::npos;
  // A range such as 20-29 is a category.
  return rest.find_first_not_of("0123456789,.' $%()", rest.starts_with('-') ? 1 : 0) == std::string::npos;
}

}  // namespace burnish::feed
