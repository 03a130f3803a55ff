#include "tasks/segment/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace burnish::tasks {
namespace {

struct ScoreTap {
  int64_t below, above;
  float share;  // of the one above
};

// As PyTorch's interpolate, without align_corners.
ScoreTap tap_at(double on_canvas, int64_t canvas, int64_t length) {
  const double place = std::clamp(on_canvas * static_cast<double>(length) / static_cast<double>(canvas) - 0.5, 0.0,
                                  static_cast<double>(length - 1));
  const auto below = static_cast<int64_t>(place);
  return {below, std::min(below + 1, length - 1), static_cast<float>(place - static_cast<double>(below))};
}

}  // namespace

data::Mask best_classes(const Array& scores, const data::Placement& placement, data::Size picture) {
  const int64_t height = scores.shape()[0], width = scores.shape()[1], depth = scores.shape()[2];
  const auto centre_of = [&](int64_t pixel) {
    const double middle = static_cast<double>(pixel) + 0.5;
    return placement.to_input(data::Point{middle, middle});
  };
  std::vector<ScoreTap> columns(picture.width);
  for (int64_t x = 0; x < picture.width; ++x) columns[x] = tap_at(centre_of(x).x, placement.canvas.width, width);
  data::Mask mask{picture.height, picture.width, std::vector<int32_t>(picture.area())};
  std::vector<float> row(width * depth);
  for (int64_t y = 0; y < picture.height; ++y) {
    const ScoreTap tap = tap_at(centre_of(y).y, placement.canvas.height, height);
    const float* upper = scores.data<float>() + tap.below * width * depth;
    const float* lower = scores.data<float>() + tap.above * width * depth;
    for (int64_t i = 0; i < width * depth; ++i) row[i] = upper[i] + tap.share * (lower[i] - upper[i]);
    for (int64_t x = 0; x < picture.width; ++x) {
      const float* left = &row[columns[x].below * depth];
      const float* right = &row[columns[x].above * depth];
      float best = depth == 1 ? 0 : -INFINITY;
      for (int64_t i = 0; i < depth; ++i) {
        const float score = left[i] + columns[x].share * (right[i] - left[i]);
        if (score <= best) continue;
        best = score;
        mask.labels[y * picture.width + x] = static_cast<int32_t>(depth == 1 ? 1 : i);
      }
    }
  }
  return mask;
}

void PixelConfusion::add(const data::Mask& truth, const data::Mask& predicted) const {
  for (size_t i = 0; i < truth.labels.size(); ++i) {
    if (truth.labels[i] >= 0) ++cells_[truth.labels[i] * classes_ + predicted.labels[i]];
  }
}

void PixelConfusion::score(const std::vector<std::string>& names, Score& score) const {
  double ious = 0, dices = 0, commonest = 0, present = 0;
  for (int64_t i = 0; i < classes_; ++i) {
    double truly = 0, predicted = 0;
    for (int64_t other = 0; other < classes_; ++other) {
      truly += cells_[i * classes_ + other];
      predicted += cells_[other * classes_ + i];
    }
    if (truly + predicted == 0) continue;
    const double both = cells_[i * classes_ + i];
    score.classes.push_back({names[i], std::llround(truly), both > 0 ? both / predicted : 0,
                             both > 0 ? both / truly : 0, 2 * both / (truly + predicted)});
    ious += score.classes.back().metrics["iou"] = both / (truly + predicted - both);
    dices += score.classes.back().f1;
    commonest = std::max(commonest, truly);
    present += truly > 0 ? 1 : 0;
  }
  if (score.classes.empty()) return;
  const double all = std::reduce(cells_.begin(), cells_.end());
  const auto seen = static_cast<double>(score.classes.size());
  score.metrics = {{"miou", ious / seen}, {"dice", dices / seen}};
  score.main_metric = "miou";
  score.baseline_name = "the commonest class";
  score.baseline = {{"miou", commonest / all / present}, {"dice", 2 * commonest / (commonest + all) / present}};
}

}  // namespace burnish::tasks
