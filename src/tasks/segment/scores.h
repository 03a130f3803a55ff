#pragma once

#include "burnish/score.h"
#include "core/array.h"
#include "data/image/placement.h"

// From a segmenter's scores to masks, and from masks to metrics.
namespace burnish::tasks {

/// The best class at each of a picture's own pixels. `scores` is float32 [H,W,C] over the placement's canvas, and is
/// enlarged bilinearly first. One score alone is the second class's logit.
data::Mask best_classes(const Array& scores, const data::Placement& placement, data::Size picture);

/// How many pixels of each true class (the row) were taken for each class. Void pixels are left out.
class PixelConfusion {
 public:
  PixelConfusion(std::span<double> cells, int64_t classes) : cells_(cells), classes_(classes) {}

  void add(const data::Mask& truth, const data::Mask& predicted) const;

  /// Adds miou, dice, the baseline and the classes' figures, over the classes that are ever true or predicted.
  void score(const std::vector<std::string>& names, Score& score) const;

 private:
  std::span<double> cells_;
  int64_t classes_;
};

}  // namespace burnish::tasks
