#include "tasks/pixels/picture_column.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "data/image/folder.h"

namespace burnish::tasks {

PictureColumn::PictureColumn(const data::Column& column, data::Images images, const data::Table& table)
    : column_(column), images_(std::move(images)) {
  namespace fs = std::filesystem;
  if (!images_.file || images_.rows == 0) return;
  const std::vector<fs::path> folders = column.as<data::Images>() != nullptr
                                            ? std::vector<fs::path>{column.place}
                                            : std::vector{fs::path(table.source).parent_path(), fs::path()};
  std::error_code ignored;
  for (const fs::path& folder : folders) {
    if (!folder_ && fs::is_regular_file(folder / images_.file(0), ignored)) folder_ = folder;
  }
}

std::optional<PictureColumn> PictureColumn::of(const data::Column& column, const data::Table& table) {
  if (const auto* boxes = column.as<data::Boxes>(); boxes != nullptr && boxes->mask)
    return PictureColumn(column, {boxes->rows, boxes->mask}, table);
  const auto* held = column.as<data::Images>();
  const std::optional<data::Images> images = held != nullptr ? *held : data::images_named_in(column, table.source);
  return images ? std::optional(PictureColumn(column, *images, table)) : std::nullopt;
}

std::optional<PictureColumn> PictureColumn::input_in(const data::Table& table, const feed::Columns& targets) {
  for (const data::Column& column : table.columns) {
    if (std::ranges::count(targets, column.name, &data::Column::name) > 0) continue;
    if (std::optional<PictureColumn> pictures = of(column, table)) return pictures;
  }
  return std::nullopt;
}

data::Mask PictureColumn::mask(int64_t row) const {
  return folder_ ? data::read_mask(place_of(row)) : data::mask_of(picture(row));
}

data::Size PictureColumn::size(int64_t row) const {
  return folder_ ? data::read_picture_header(place_of(row)).size() : picture(row).size();
}

data::Size PictureColumn::usual_size() const {
  constexpr int64_t kMostRows = 33;
  const int64_t count = std::min(rows(), kMostRows);
  Axes heights, widths;
  for (int64_t i = 0; i < count; ++i) {
    const data::Size one = size(i * rows() / count);
    heights.push_back(one.height);
    widths.push_back(one.width);
  }
  std::ranges::sort(heights);
  std::ranges::sort(widths);
  return {heights.at(count / 2), widths.at(count / 2)};
}

std::string PictureColumn::place_of(int64_t row) const {
  return folder_ ? (std::filesystem::path(*folder_) / images_.file(row)).string()
                 : fmt::format("{}, {}", column_.place, column_.place_of(row));
}

std::string size_text(data::Size size) { return fmt::format("{}x{} pixels", size.width, size.height); }

}  // namespace burnish::tasks
