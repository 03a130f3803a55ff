#pragma once

#include "feed/text_columns.h"

namespace burnish::feed {

/// Columns that hold one value in each row: a number, a word, or nothing.
class TableCells {
 public:
  /// Rejects any other column.
  explicit TableCells(const Columns& columns);

  /// Float64, with NaN where a cell holds no number.
  const data::Dense& numbers() const { return numbers_; }

  void for_each(const std::function<void(int64_t row, size_t column, double number)>& visit) const;

  /// Of a cell that holds no number: trimmed, and in Unicode's composed form.
  std::string word(int64_t row, size_t column) const;

  /// The same for any cell, with one spelling for each number. Empty for a missing one.
  std::string category(int64_t row, size_t column, double number) const;

  [[noreturn]] void refuse_word(int64_t row, size_t column, std::string_view more_advice) const;

 private:
  Columns columns_;
  data::Dense numbers_;
  std::vector<data::RowText> texts_;
};

/// True for nothing, and for what tools write in its place, such as NA or ?.
bool is_missing_number(std::string_view word);

/// True for a date, and for a number in a spreadsheet's format, such as 1,200 or $5 or 12%.
bool is_formatted_number(std::string_view word);

}  // namespace burnish::feed
