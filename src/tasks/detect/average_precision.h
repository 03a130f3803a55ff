#pragma once

#include "tasks/detect/selection.h"

// COCO's mean average precision: over overlaps from 0.5 to 0.95, for boxes of any size, and 100 of a class in a
// picture.
namespace burnish::tasks {

/// A detection with a higher score is one that a user sees, and that precision and recall count.
constexpr double kUsualScore = 0.25;

/// What a user would count in a picture, at an overlap of 0.5.
struct Mistakes {
  int64_t found = 0, missed = 0, false_boxes = 0;
};

/// Adds one picture to a tally. The detections come the best first.
Mistakes tally_detections(std::span<const Detection> detections, std::span<const data::LabelledBox> objects,
                          int64_t sample, int64_t classes, Tally& tally);

/// Adds `map`, `map50` and the figures of each class that has objects. False if none has.
bool score_detections(const Tally& tally, const std::vector<std::string>& names, Score& score);

}  // namespace burnish::tasks
