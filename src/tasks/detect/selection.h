#pragma once

#include "tasks/detect/detector.h"

namespace burnish::tasks {

struct Detection {
  data::Box box;
  int64_t label = 0;
  float score = 0;
};

/// One sample's detections that score more than `least_score`, the best first. The arrays are `Candidates`' values.
std::vector<Detection> select_detections(const Array& boxes, const Array& scores, int64_t sample,
                                         const Selection& selection, double least_score);

}  // namespace burnish::tasks
