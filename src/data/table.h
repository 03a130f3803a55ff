#pragma once

#include <map>
#include <optional>

#include "burnish/dataset_options.h"
#include "data/column.h"

namespace burnish::data {

/// What a data set is read for.
enum class Purpose : uint8_t { Train, Score, Predict };

/// The columns of a data set.
struct Table {
  std::string source;
  std::vector<Column> columns;
  std::vector<std::string> notes;  // what the reader decided by itself
  DatasetOptions options;

  /// All of a .txt file. A model that takes tokens reads this, and any other reads the columns.
  Array plain_text;

  /// The bytes of the files that rows are read from.
  Arrays files;

  /// For data that names its own splits, and has no columns itself: "train", "validation" and "test".
  std::map<std::string, std::function<Table()>> splits;

  /// Set if only some rows have labels: those rows.
  std::function<Table()> labelled_rows;

  /// The columns that the options leave out.
  std::vector<Column> ignored;

  /// True for one batch of data whose rest is yet to come.
  bool is_batch = false;

  /// Moves the columns that the options leave out to `ignored`. Rejects a name that is no column's.
  void set_ignored_aside();

  /// Null if there is none.
  const Column* find(std::string_view name) const;

  /// The first column whose name is one of these, in any letter case. Null if there is none.
  const Column* find_any(std::initializer_list<std::string_view> names) const;

  /// "'x' float32[8,3], 'text' (text)".
  std::string contents() const;

  /// The split that the options or the purpose choose; the table itself if it has no splits.
  Table part_for(Purpose purpose) const;

  /// The split to validate on while training on `part_for(Purpose::Train)`.
  std::optional<Table> validation_split() const;

  /// Rejects a file that has been written to since it was opened.
  void require_unchanged() const;
};

/// "validation" for val, valid, dev and so on. Empty for a word that names no split.
std::string split_named(std::string_view word);

/// Reads a file in any known format, told by its contents, or several files joined by commas, or a folder of images.
Table read_table(const std::string& path, const DatasetOptions& options = {});

/// The files or folders that `read_table` opens for this path.
std::vector<std::string> paths_in(const std::string& path);

}  // namespace burnish::data
