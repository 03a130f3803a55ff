#pragma once

#include "graph/node.h"
#include "train/step/optimizer.h"

namespace burnish::train {

/// Follows which rows of an embedding table a step touches, so that Adam can skip the others with the same result.
/// Between steps the table's gradients are all zero. A step adds its rows to them, and those are cleared afterwards.
class TableRows {
 public:
  /// True for a large float32 matrix that is only looked up, with an optimizer that leaves unused rows at rest.
  /// `readers` has a null for each output.
  static bool suits(const ir::Value& weight, const std::vector<const ir::Node*>& readers, const Optimizer& optimizer);

  /// The sum of the table's gradient and an earlier one; and for each row, a number that is zero if it is untouched.
  static std::pair<ir::Value, ir::Value> accumulate(const ir::Value& gradient, const ir::Value& earlier);

  /// For the step's weight at this position.
  TableRows(size_t weight, int64_t rows);

  size_t weight() const { return weight_; }

  /// An ir::AdamUpdate::RowState for each row.
  const Array& states() const { return states_; }

  /// Takes the numbers from `accumulate`. Several threads may call it at once.
  void mark(const Array& touched) const;

  /// For a step that failed at some unknown point.
  void mark_all() const;

  /// Zeroes the touched rows of each worker's gradient, and ends their step.
  void clear(const Arrays& gradients) const;

  /// After an update. The first takes every row, which flushes its denormals, and then this finds those at rest.
  void find_rows_at_rest(const Array& mean, const Array& variance);

  /// For when the weights or the optimizer's state have been replaced.
  void forget_rows_at_rest();

 private:
  size_t weight_;
  Array states_;
  bool knows_rows_at_rest_ = false;
};

}  // namespace burnish::train
