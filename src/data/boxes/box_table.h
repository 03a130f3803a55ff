#pragma once

#include <filesystem>

#include "data/boxes/labelled_box.h"
#include "data/image/picture.h"
#include "data/spool.h"
#include "data/table.h"

namespace burnish::data {

/// Collects one split's images and their boxes, and checks each box against its image. Both are spooled.
class BoxTable {
 public:
  /// Gives a file and a line, for a message.
  using Place = std::function<std::string()>;

  static constexpr int64_t kMostLabels = 100'000;

  /// `source` names the split in messages. The images' paths are from `root`.
  BoxTable(std::string source, std::filesystem::path root);

  /// Begins the next row, and gives the size of its upright picture.
  Size add_image(const std::filesystem::path& file, bool has_labels = true);

  /// Takes the size that the labels record for that picture. If it is the stored one of a turned picture, so are the
  /// boxes that follow. False if it is neither.
  bool fits_size(Size recorded);

  /// A box that reaches past the edge is clipped, and one with no area is dropped. Rejects one that lies outside.
  void add_box(LabelledBox object, const Place& place);

  /// Counts a row or a box that was mended or left out, for a note. `what` is such as "boxes are clipped".
  void count(const std::string& what, const Place& place);

  /// The labels are positions in `names`, unless that is empty.
  Table finish(std::vector<std::string> names, const DatasetOptions& options);

 private:
  struct Oddity {
    int64_t count = 0;
    std::string first_place;
  };

  void end_row();

  std::string source_;
  std::filesystem::path root_;
  Spool paths_, boxes_, ends_;
  PictureHeader header_;
  bool turns_ = false, is_row_empty_ = false;
  int64_t rows_ = 0, box_count_ = 0, empty_ = 0, missing_ = 0;
  std::string first_missing_;
  std::vector<std::string> first_places_;
  std::map<std::string, Oddity> oddities_;
};

}  // namespace burnish::data
