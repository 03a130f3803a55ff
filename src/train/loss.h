#pragma once

#include "burnish/training.h"
#include "data/feed.h"
#include "train/criteria.h"

namespace burnish::train {

struct LossChoice {
  std::string name;  // empty to choose from the target
  double smoothing = 0;

  /// The classes that labels given as words stand for. Empty for the target's own, in sorted order.
  std::vector<std::string> words;
};

/// A criterion fitted to a model's output and a data set's target.
class Loss {
 public:
  /// `output` is the model's for some batch. Rejects a target of the wrong shape, or a value in it that is out of
  /// range.
  Loss(const LossChoice& choice, const ir::Value& output, const data::Column& target, const Notes& notes);

  std::string_view name() const { return criterion_->name; }

  /// The type that the whole target is fed as.
  const Type& target_type() const { return target_type_; }

  /// The sum of the loss over a batch, and its count.
  ir::Values total(const ir::Value& output, const ir::Value& target) const;

  /// How many predictions are right, and how many count. Empty if the loss is not about classes.
  ir::Values hits(const ir::Value& output, const ir::Value& target) const;

 private:
  void fit_labels(const ir::Value& output, const data::Column& target);
  void fit_elements(const ir::Value& output, const data::Column& target);
  void require_word_for_each_class(const ir::Value& output, const data::Column& target, const Notes& notes) const;

  /// The output and the target in the dtypes and shapes that the criterion takes.
  std::pair<ir::Value, ir::Value> arrange(const ir::Value& output, const ir::Value& target) const;

  const Criterion* criterion_;
  Type target_type_;
  int64_t class_axis_ = -1;
  ir::ClassOptions options_;
};

}  // namespace burnish::train
