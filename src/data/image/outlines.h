#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "data/image/picture.h"
#include "data/spool.h"

namespace burnish::data {

/// The `segmentation` of each of COCO's annotations: polygons, or run lengths. They are spooled, and read only when a
/// mask is painted, so one that is malformed harms no detector.
class Outlines {
 public:
  /// The annotations are numbered from 0, in the order in which they are added.
  void add(const nlohmann::json& segmentation);

  bool has_any() const { return has_any_; }

  /// Begins the next row.
  void add_image(Size size);

  /// Puts an annotation in that row. Of objects that overlap, the one with the smaller `area` is on top.
  void place(int64_t annotation, int32_t label, double area);

  /// Gives a function that paints a row's mask: 0, and each object's label plus one. `source` is for its messages.
  std::function<Picture(int64_t row)> finish(const std::string& source);

 private:
  struct Object {
    int64_t annotation;
    int32_t label;
    float area;
  };
  struct Row {
    Size size;
    size_t first_object;
  };

  Spool stored_;
  std::vector<int64_t> ends_{0};
  std::vector<Object> objects_;
  std::vector<Row> rows_;
  bool has_any_ = false;
};

}  // namespace burnish::data
