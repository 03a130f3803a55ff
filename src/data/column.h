#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/array.h"

// The kinds of column. Each reads its rows on demand, so memory does not grow with the data, and threads may share it.
namespace burnish::data {

struct Picture;
struct LabelledBox;
struct SoundSource;

using RowText = std::function<std::string(int64_t row)>;

/// Numbers of one shape for each row: row-major and little-endian, but not always aligned.
struct Dense {
  Type type;
  std::shared_ptr<void> bytes;

  /// Instead of `bytes`, for elements that are not stored as they are read: writes `count` rows from `first` on.
  std::function<void(int64_t first, int64_t count, std::byte* rows)> decode;

  /// From a format for 8-bit pictures: the model gets them from 0 to 1, in the shape that it asks for.
  bool holds_pixels = false;

  /// For a column of a text file.
  struct Cells {
    RowText text;          // as written, which tells the label 4.1 from 4.10
    Array grid;            // the numbers of all the file's columns, as float64 rows
    int64_t position = 0;  // of this column's numbers in a row of the grid
  } cells;

  static Dense of(const Array& array) { return {array.type(), array.storage()}; }

  int64_t rows() const { return type.shape.empty() ? 1 : type.shape[0]; }
  size_t row_bytes() const;

  /// Copies some rows to aligned memory.
  void read(int64_t first, int64_t count, std::byte* rows) const;

  /// False if reading is no more than a copy from memory.
  bool streams() const;

  /// All the elements: in place if they are stored and aligned, else a copy.
  Array array() const;

  /// Calls visit(first_row, rows) with a few rows at a time, in order.
  void for_each_chunk(const std::function<void(int64_t, const Array&)>& visit) const;

  /// Calls visit(row, value) for each element of a real column, in order.
  void for_each_value(const std::function<void(int64_t, double)>& visit) const;

  /// The same column, read through `change`, which works in place on whole rows.
  Dense rewritten(std::function<void(std::span<std::byte>)> change) const;
  Dense with_bytes_swapped() const;
};

/// A list of any length for each row.
struct Ragged {
  enum class Item : uint8_t { Number, Word, Record };

  int64_t rows = 0;
  Item item = Item::Number;

  /// A row's items as text. A record is a JSON object.
  std::function<std::vector<std::string>(int64_t row)> items;

  /// The JSON object that a row is, as it is written, with keys that other rows lack. Null for other formats.
  RowText whole_row;
};

/// A text for each row, in UTF-8.
struct Text {
  int64_t rows = 0;
  RowText at;

  /// Names the first cell that is not a number, for a caller that needs numbers.
  std::string first_word;
};

/// A picture for each row.
struct Images {
  int64_t rows = 0;
  std::function<Picture(int64_t row)> at;

  /// The file's path as the data gives it. Null for pictures from an array.
  RowText file;
};

/// A recording for each row.
struct Audio {
  int64_t rows = 0;
  std::function<SoundSource(int64_t row)> at;

  /// The file's path as the data gives it. May be null for recordings that lie in the data's own file.
  RowText file;
};

/// The objects in each row's picture.
struct Boxes {
  int64_t rows = 0;
  std::function<std::vector<LabelledBox>(int64_t row)> at;

  /// What the labels stand for, the same in all splits. Empty for labels that are only numbers.
  std::vector<std::string> names;

  /// For each label, the file and the line of its first box. Empty where it has none.
  std::vector<std::string> first_places;

  /// Paints a row's objects as a mask, in which label k is k + 1. Null unless they have outlines.
  std::function<Picture(int64_t row)> mask;
};

/// What could not be read. That is an error only if the column is needed.
struct Unreadable {
  std::string fault;
};

/// One named part of each sample.
struct Column {
  std::string name;
  std::string place;  // for messages, such as "train.npz, array 'x'"
  std::variant<Dense, Ragged, Text, Images, Audio, Boxes, Unreadable> kind;

  /// The line that a row begins on. Null unless the column is from a text file.
  std::function<int64_t(int64_t row)> line;

  /// True for one of a table's columns, and false for an array of its own.
  bool is_in_table = false;

  /// For a table's column of single values, whatever its kind: float64, with NaN where a cell holds no number.
  std::optional<Dense> values;

  /// What its whole numbers or words stand for, in order, if the file says.
  std::vector<std::string> class_names;

  static Column of(std::string name, std::string place, const Array& array);
  static Column of(std::string name, std::string place, std::vector<std::string> texts);

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }

  /// Rejects a column that is not numbers of one shape, and says why it is not.
  Dense dense() const;

  /// Each row's text: a text, or a number as it is written. Rejects any other kind.
  RowText texts() const;

  int64_t rows() const;
  bool is_from_text_file() const { return line != nullptr; }

  /// "line 12", or "row 11 (rows count from 0)".
  std::string place_of(int64_t row) const;

  /// "float32[8,3]", "text" or "images".
  std::string contents() const;
};

/// The most arrays, columns or keys in one file.
constexpr int64_t kMostColumns = int64_t{1} << 18;
void require_few_columns(int64_t count, const std::string& place);

}  // namespace burnish::data
