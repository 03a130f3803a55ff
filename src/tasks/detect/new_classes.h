#pragma once

#include "tasks/detect/detector.h"

namespace burnish::tasks {

struct RebuiltDetector {
  model::Network network;
  std::vector<std::string> weights;  // of the layers that score the classes
};

/// Gives a detector other classes, in its last layers and in the lengths that its tail has for them. `kept` has, for
/// each class, the old one whose weights it takes, or -1. The caller checks that the tail still decodes rightly.
RebuiltDetector with_new_classes(const Ending& ending, const Detector& detector, const std::vector<int64_t>& kept,
                                 uint64_t seed);

}  // namespace burnish::tasks
