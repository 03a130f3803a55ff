#include "data/boxes/box_table.h"

#include <array>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::data {
namespace {

// Where a row's path and boxes begin and end in their spools, in bytes.
struct RowExtent {
  int64_t path_begin, boxes_begin, path_end, boxes_end;
};

RowExtent extent_of(const Array& ends, int64_t row) {
  RowExtent extent{};
  copy_bytes(ends, row * sizeof extent / 2, sizeof extent, &extent);
  return extent;
}

}  // namespace

BoxTable::BoxTable(std::string source, std::filesystem::path root)
    : source_(std::move(source)), root_(std::move(root)) {}

void BoxTable::end_row() {
  ends_.add(paths_.size());
  ends_.add(boxes_.size());
  empty_ += is_row_empty_ ? 1 : 0;
}

Size BoxTable::add_image(const std::filesystem::path& file, bool has_labels) {
  end_row();
  paths_.write(file.string());
  ++rows_;
  if (!has_labels && missing_++ == 0) first_missing_ = file;
  is_row_empty_ = has_labels;
  turns_ = false;
  header_ = read_picture_header(root_ / file);
  return header_.size();
}

bool BoxTable::fits_size(Size recorded) {
  turns_ = recorded != header_.size() && recorded == header_.stored;
  return turns_ || recorded == header_.size();
}

void BoxTable::count(const std::string& what, const Place& place) {
  if (Oddity& oddity = oddities_[what]; oddity.count++ == 0) oddity.first_place = place();
}

void BoxTable::add_box(LabelledBox object, const Place& place) {
  const Box given = object.box;
  if (width_of(given) < 0 || height_of(given) < 0)
    reject("{}: the box has a negative width or height; correct it", place());
  const Size size = turns_ ? header_.stored : header_.size();
  const Box whole = box_of(size);
  // A pixel of slack, for tools that count from 1.
  if (const Point centre = centre_of(given);
      !(centre.x >= -1 && centre.y >= -1 && centre.x <= whole.x1 + 1 && centre.y <= whole.y1 + 1)) {
    reject("{}: the box from ({:g}, {:g}) to ({:g}, {:g}) lies outside its image of {}x{} pixels; correct it", place(),
           given.x0, given.y0, given.x1, given.y1, size.width, size.height);
  }
  object.box = clipped(given, whole);
  if (area_of(object.box) == 0) return count("boxes dropped for having no area", place);
  if (width_of(given) + height_of(given) > width_of(object.box) + height_of(object.box) + 2)
    count("boxes clipped to their image", place);
  if (turns_) {
    object.box =
        box_between(header_.upright({object.box.x0, object.box.y0}), header_.upright({object.box.x1, object.box.y1}));
    count("boxes turned with their photo, as they were drawn before its EXIF rotation", place);
  }
  if (object.label >= std::ssize(first_places_)) first_places_.resize(object.label + 1);
  if (first_places_[object.label].empty()) first_places_[object.label] = place();
  boxes_.write(&object, sizeof object);
  ++box_count_;
  is_row_empty_ = false;
}

Table BoxTable::finish(std::vector<std::string> names, const DatasetOptions& options) {
  if (rows_ == 0) reject("{}: it lists no images; give data that has some", source_);
  end_row();
  const Array ends = ends_.finish();
  const RowText file = [paths = paths_.finish(), ends](int64_t row) {
    const RowExtent extent = extent_of(ends, row);
    return text_at(paths, extent.path_begin, extent.path_end - extent.path_begin);
  };
  const auto boxes_at = [stored = boxes_.finish(), ends](int64_t row) {
    const RowExtent extent = extent_of(ends, row);
    const size_t bytes = extent.boxes_end - extent.boxes_begin;
    std::vector<LabelledBox> boxes(bytes / sizeof(LabelledBox));
    if (bytes > 0) copy_bytes(stored, extent.boxes_begin, bytes, boxes.data());
    return boxes;
  };
  first_places_.resize(std::max(first_places_.size(), names.size()));
  Table table{.source = source_, .options = options};
  table.columns = {{"images", root_,
                    Images{rows_, [root = root_, file](int64_t row) { return read_picture(root / file(row)); }, file}},
                   {"boxes", source_, Boxes{rows_, boxes_at, std::move(names), std::move(first_places_)}}};
  table.notes.push_back(fmt::format(
      "{}: {} image{} with {} box{}: {} labelled, {} empty and {} missing a label file{}", source_, rows_,
      rows_ == 1 ? "" : "s", box_count_, box_count_ == 1 ? "" : "es", rows_ - empty_ - missing_, empty_, missing_,
      missing_ == 0 ? "" : fmt::format(", such as {:?}; those count as background", first_missing_)));
  for (const auto& [what, oddity] : oddities_)
    table.notes.push_back(fmt::format("{}: {}: {}, the first at {}", source_, what, oddity.count, oddity.first_place));
  return table;
}

}  // namespace burnish::data
