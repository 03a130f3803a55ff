#include "tasks/detect/selection.h"

#include <algorithm>

#include "tasks/detect/geometry.h"

namespace burnish::tasks {

std::vector<Detection> select_detections(const Array& boxes, const Array& scores, int64_t sample,
                                         const Selection& selection, double least_score) {
  constexpr size_t kMostDetections = 300;
  const int64_t count = scores.shape()[1], classes = scores.shape()[2];
  least_score = std::max(least_score, selection.least_score);
  std::vector<Detection> candidates;
  for (int64_t row = sample * count; row < (sample + 1) * count; ++row) {
    const float* first = scores.data<float>() + row * classes;
    const int64_t best = selection.has_one_class_each ? std::max_element(first, first + classes) - first : 0;
    for (int64_t label = best; label < (selection.has_one_class_each ? best + 1 : classes); ++label) {
      if (first[label] > least_score) candidates.push_back({box_at(boxes, row), label, first[label]});
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    const auto suppresses = [&](const Detection& better) {
      return (selection.suppresses_across_classes || better.label == candidate.label) &&
             iou(better.box, candidate.box) > *selection.most_overlap;
    };
    if (!selection.most_overlap || std::ranges::none_of(kept, suppresses)) kept.push_back(candidate);
    if (kept.size() == kMostDetections) break;
  }
  return kept;
}

}  // namespace burnish::tasks
