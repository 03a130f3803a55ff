#pragma once

#include "data/image/picture.h"
#include "feed/text_columns.h"

namespace burnish::tasks {

/// A column of pictures, of their files' paths, or of objects whose outlines make masks.
class PictureColumn {
 public:
  /// Absent for any other column.
  static std::optional<PictureColumn> of(const data::Column& column, const data::Table& table);

  /// The table's first that is none of the targets.
  static std::optional<PictureColumn> input_in(const data::Table& table, const feed::Columns& targets);

  const data::Images& images() const { return images_; }
  int64_t rows() const { return images_.rows; }
  data::Picture picture(int64_t row) const { return images_.at(row); }
  data::Mask mask(int64_t row) const;

  /// It decodes no pixel of a file.
  data::Size size(int64_t row) const;

  /// The median height and the median width of some rows from all over the column.
  data::Size usual_size() const;

  /// The file's path, or else the row's place, for messages.
  std::string place_of(int64_t row) const;

  bool is_files() const { return folder_.has_value(); }
  bool is(const data::Column& column) const { return column.name == column_.name; }

 private:
  PictureColumn(const data::Column& column, data::Images images, const data::Table& table);

  data::Column column_;
  data::Images images_;
  std::optional<std::string> folder_;  // that the files are named from
};

/// "640x480 pixels".
std::string size_text(data::Size size);

}  // namespace burnish::tasks
