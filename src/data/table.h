#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "burnish/dataset_options.h"
#include "core/array.h"

namespace burnish::data {

class Tokenizer;
struct Picture;

/// A named array of a data set: row-major and little-endian, but not always aligned, as it may lie inside an archive.
struct Column {
  std::string name;
  std::string place;  // for messages, such as "train.npz, array 'x'"
  Type type;
  std::shared_ptr<void> bytes;

  /// Instead of `bytes`, for elements that are not stored as they are read: writes `count` rows from `first` on.
  std::function<void(int64_t first, int64_t count, std::byte* rows)> decode;

  /// 8-bit pictures from an image format: they are scaled to 0..1, and take the shape that the model asks for.
  bool is_image = false;

  /// From a table of text, whose columns may be joined into one input, and whose flat rows take the model's shape.
  bool is_from_text = false;

  /// If not empty, why the array cannot be read as numbers. That is an error only if it is needed.
  std::string unreadable;

  /// For a column of words: the distinct ones, which the elements index.
  std::vector<std::string> words;

  /// For an array that is one short string, its text.
  std::string text;

  /// A row's cell in a text file, as it is written, or its image's path within a folder.
  std::function<std::string(int64_t row)> cell;

  /// Some cells hold words. If `unreadable_as_text` is not empty, it says why others cannot be tokenized.
  bool has_text = false;
  std::string unreadable_as_text;

  /// The tokens of one long text, which are yet to be cut into rows.
  bool is_corpus = false;

  /// Decodes a row's image.
  std::function<Picture(int64_t row)> picture;

  /// For a column of a text file: the numbers of all its columns, as float64 rows, and where its own are in them.
  Array grid;
  int64_t position_in_grid = 0;

  static Column of(std::string name, std::string place, const Array& array);

  int64_t rows() const { return type.shape.empty() ? 1 : type.shape[0]; }
  void require_readable() const;

  size_t row_bytes() const;

  /// Copies some rows to aligned memory. Memory does not grow with how many are read. Threads may call it at once.
  void read(int64_t first, int64_t count, std::byte* rows) const;

  /// False if reading is no more than a copy from memory.
  bool streams() const;

  /// All the elements: in place if they are stored and aligned, else a copy.
  Array array() const;
};

/// The arrays of a data set.
struct Table {
  std::string source;
  std::vector<Column> columns;
  std::vector<std::string> notes;  // what the reader decided by itself
  DatasetOptions options;

  /// Reads the tokenizer when it is first needed. Null if there is none.
  std::function<std::shared_ptr<const Tokenizer>()> tokenizer;

  /// Null if there is none.
  const Column* find(std::string_view name) const;

  /// "'x' float32[8,3], 'y' int64[8]".
  std::string contents() const;
};

/// The most arrays, columns or keys in one file.
constexpr int64_t kMostColumns = int64_t{1} << 18;
void require_few_columns(int64_t count, const std::string& place);

/// Reads a column through `change`, which works in place on whole rows.
Column rewritten(const Column& column, std::function<void(std::span<std::byte>)> change);

/// Reads a column whose stored elements are big-endian.
Column with_bytes_swapped(const Column& column);

/// Reads a file in any known format, told by its contents, or several files joined by commas, or a folder of images.
Table read_table(const std::string& path, const DatasetOptions& options = {});

}  // namespace burnish::data
