#pragma once

#include "tasks/detect/detector.h"
#include "tasks/detect/geometry.h"

namespace burnish::tasks {

/// A head in which each cell scores the classes, and gives its distance to the four sides of a box, in strides. It
/// learns by TOOD's task-aligned assignment, with GFL's loss for distances that come as bins.
class TaskAlignedDetector : public Detector {
 public:
  Candidates decode(const ir::Values& raw) const final;
  std::vector<LossTerm> loss(const ir::Values& raw, const ir::Value& truth) const final;

 protected:
  /// `scoring` has the layers that score the classes, with `others_after` channels behind those.
  TaskAlignedDetector(Pyramid scoring, int64_t others_after);

  /// [N,cells,C].
  virtual ir::Value class_logits(const ir::Values& raw) const = 0;

  /// [N,cells,4 bins]: left, top, right and bottom. One bin is the distance itself.
  virtual ir::Value sides(const ir::Values& raw) const = 0;

  Pyramid scoring_;
  int64_t cells_for_object_ = 10;
};

}  // namespace burnish::tasks
