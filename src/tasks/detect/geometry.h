#pragma once

#include "data/boxes/labelled_box.h"
#include "tasks/detect/ending.h"

// Boxes and grids of cells, on the host and in a graph. In a graph a box's four numbers lie on the last axis, which
// an overlap keeps with a length of one.
namespace burnish::tasks {

double iou(const data::Box& a, const data::Box& b);
ir::Value iou(const ir::Value& a, const ir::Value& b);

/// Less the share of their hull that neither covers.
double generalized_iou(const data::Box& a, const data::Box& b);
ir::Value generalized_iou(const ir::Value& a, const ir::Value& b);

/// Less how far their centres and their proportions differ.
double complete_iou(const data::Box& a, const data::Box& b);
ir::Value complete_iou(const ir::Value& a, const ir::Value& b);

ir::Value corners_from(const ir::Value& centres, const ir::Value& sizes);

/// Corners as a centre and a size.
ir::Value in_centre_form(const ir::Value& corners);

struct GridCell {
  data::Point centre;  // in the input's pixels
  double stride = 0;
};

/// One last layer on each level, as rows for the cells of all levels in turn.
class Pyramid {
 public:
  /// `member` chooses among each level's layers.
  Pyramid(const Ending& ending, const std::vector<std::vector<size_t>>& levels, size_t member);

  const std::vector<size_t>& positions() const { return positions_; }
  const std::vector<int64_t>& strides() const { return strides_; }

  /// [N,cells,channels].
  ir::Value rows(const ir::Values& raw) const;
  ir::Value rows(const ir::Values& raw, size_t level) const;

  std::vector<GridCell> cells(const ir::Values& raw) const;

 private:
  std::vector<size_t> positions_;
  std::vector<int64_t> strides_;
};

/// [cells,2].
ir::Value centres_of(const std::vector<GridCell>& cells);

/// [cells,1].
ir::Value strides_of(const std::vector<GridCell>& cells);

}  // namespace burnish::tasks
