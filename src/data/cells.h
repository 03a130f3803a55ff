#pragma once

#include <map>
#include <span>

#include "data/table.h"

namespace burnish::data {

/// Builds a column from the cells of a text file. What is wrong with a cell is an error only if the column is used.
class Cells {
 public:
  /// `label` says which it is in messages, such as "column 3 ('age')".
  Cells(std::string name, std::string path, std::string label)
      : name_(std::move(name)), path_(std::move(path)), label_(std::move(label)) {}

  void add_number(double number);

  /// Text that is not a number. If the whole column is, its words can be class labels.
  void add_word(std::string_view word, int64_t line);

  /// A cell that is of no use. `fault` follows "line N".
  void add_fault(std::string_view fault, int64_t line);

  /// Gives a row of this shape for each `element_count(row)` cells. Whole numbers become int64, and others float64.
  Column finish(const Shape& row = {}) &&;

 private:
  std::string name_, path_, label_;
  std::vector<double> values_;  // for a word, the number that it has in `words_`
  std::map<std::string, int64_t, std::less<>> words_;
  bool has_numbers_ = false;
  std::string first_word_, first_fault_;
};

/// The labels of a column of words: each word's position in `classes`. Rejects a word that is not among them.
Column labels_from_words(const Column& column, const std::vector<std::string>& classes);

/// One matrix of `dtype` from columns that have a number in each row.
Column side_by_side(std::span<const Column* const> columns, DType dtype, std::string place);

}  // namespace burnish::data
