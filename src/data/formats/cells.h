#pragma once

#include "data/column.h"
#include "data/spool.h"

namespace burnish::data {

/// Learns what a column of a text file holds. What is wrong with a cell is an error only if the column is used.
class Cells {
 public:
  /// `place` says which it is in messages, such as "a.csv, column 3 ('age')". Each row's numbers have this shape.
  Cells(std::string name, std::string place, Shape row = {})
      : name_(std::move(name)), place_(std::move(place)), row_(std::move(row)) {}

  const std::string& name() const { return name_; }
  const Shape& row() const { return row_; }

  void add_number(double number);

  /// Text that is not a number. An empty one suits a column of text, and no other.
  void add_word(std::string_view word, int64_t line);

  /// A cell that is of no use. `fault` follows "line N".
  void add_fault(std::string_view fault, int64_t line);

  /// The same for a cell that is absent, which a table's feature may be.
  void add_absence(std::string_view fault, int64_t line);

  /// For a file that has no lines: those given are rows, counted from 0.
  bool counts_rows = false;

 private:
  friend class Sheet;

  Column finish(const Dense::Cells& cells) const;

  /// Whole numbers become int64, and others float64.
  Column of_its_kind(const Dense::Cells& cells) const;
  std::string place_of(int64_t line) const;

  std::string name_, place_;
  Shape row_;
  std::vector<double> values_;  // of the row being read
  bool are_whole_ = true;
  std::string first_word_, first_gap_, first_absence_, first_fault_;
};

/// The columns of a text file. Their numbers are spooled, and their texts are read again from the file when needed.
class Sheet {
 public:
  /// Gives the text in a column, from the row's own bytes.
  using CellReader = std::function<std::string(std::string_view row, size_t column)>;

  explicit Sheet(Array text) : text_(std::move(text)) {}

  std::vector<Cells> columns;

  /// Call this once each column has been given its cells. `row` is the part of the text that they came from.
  void end_row(std::string_view row, int64_t line);

  /// The same for a text that is still being written, and is given at the end.
  void end_row(int64_t offset, int64_t size, int64_t line);
  void set_text(Array text) { text_ = std::move(text); }

  int64_t spooled_bytes() const { return grid_.size(); }

  std::vector<Column> finish(const CellReader& read_cell);

 private:
  Array text_;
  Spool grid_;  // float64; for each row its offset, size and line in the text, then its values
  std::vector<double> values_;
  int64_t rows_ = 0;
};

/// One matrix of `dtype` from columns that have a number in each row.
Dense side_by_side(std::span<const Column* const> columns, DType dtype);

}  // namespace burnish::data
