#pragma once

#include "data/formats/arrow_cell.h"
#include "data/formats/cells.h"

namespace burnish::data {

/// Turns one of Arrow's columns into one of a sheet's. Single values go the way that a CSV file's do. Lists of numbers
/// and files are spooled apart, and the sheet has only their places.
class ArrowColumn {
 public:
  ArrowColumn(const ArrowSchema& schema, std::vector<std::string> class_names);

  /// The shape of what the sheet holds for each row.
  Shape row() const;

  /// Gives the text that the sheet is to keep for the cell.
  std::string add(const ArrowCell& cell, int64_t row, Cells& cells, Spool& bulk);

  /// Makes the sheet's column into what it stands for.
  void finish(Column& column, const Array& bulk) const;

 private:
  enum class Form : uint8_t { Values, Numbers, Words, Records, Files, Unknown };

  static Form form_of(const ArrowSchema& schema, bool has_class_names);
  std::string add_words(const ArrowCell& list, int64_t row, Cells& cells) const;
  void add_numbers(const ArrowCell& list, int64_t row, Cells& cells, Spool& bulk);
  std::string add_file(const ArrowCell& cell, int64_t row, Cells& cells, Spool& bulk);
  void finish_numbers(Column& column, const Dense& places, const Array& bulk) const;
  void finish_files(Column& column, const Dense& places, const Array& bulk) const;

  Form form_;
  std::vector<std::string> class_names_;

  // Of lists of numbers.
  std::optional<Shape> shape_;
  bool is_ragged_ = false, are_whole_ = true;

  // Of files.
  std::string signature_;
  int64_t files_without_bytes_ = 0, files_without_path_ = 0;
};

}  // namespace burnish::data
