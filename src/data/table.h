#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/array.h"

namespace burnish::data {

/// A named array of a data set: row-major and little-endian, but not always aligned, as it may lie inside an archive.
struct Column {
  std::string name;
  std::string place;  // for messages, such as "train.npz, array 'x'"
  Type type;
  std::shared_ptr<void> bytes;

  /// 8-bit pictures from an image format: they are scaled to 0..1, and take the shape that the model asks for.
  bool is_image = false;

  /// From a table of text, whose columns may be joined into one input, and whose flat rows take the model's shape.
  bool is_from_text = false;

  /// If not empty, why the array cannot be read as numbers. That is an error only if it is needed.
  std::string unreadable;

  /// For a column of words: the distinct ones, which the elements index.
  std::vector<std::string> words;

  static Column of(std::string name, std::string place, const Array& array);

  int64_t rows() const { return type.shape.empty() ? 1 : type.shape[0]; }
  void require_readable() const;

  /// The elements as stored: in place if they are aligned, else a copy.
  Array array() const;
};

/// The arrays of a data set.
struct Table {
  std::string source;
  std::vector<Column> columns;
  std::vector<std::string> notes;  // what the reader decided by itself

  /// Null if there is none.
  const Column* find(std::string_view name) const;

  /// "'x' float32[8,3], 'y' int64[8]".
  std::string contents() const;
};

/// Reads a file in any known format, told by its contents, or several files joined by commas.
Table read_table(const std::string& path);

}  // namespace burnish::data
