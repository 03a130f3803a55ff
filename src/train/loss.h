#pragma once

#include "burnish/training.h"
#include "data/feed.h"
#include "graph/tracing.h"
#include "train/criteria.h"

namespace burnish::train {

/// Gives a row for each sample, whose elements are averaged, or one number, which is the batch's mean.
using OwnLoss = std::function<ir::Value(const ir::Value& prediction, const ir::Value& target, ir::Reader& reader)>;

struct LossChoice {
  std::string name;  // empty to choose from the target
  double smoothing = 0;
  std::vector<double> class_weights;
  bool balances_classes = false;

  /// If set, `name` is only for people to read.
  OwnLoss own;

  /// Where the target comes from.
  Source source() const { return own || name.empty() ? Source::Data : criterion_named(name).source; }
};

/// A criterion fitted to a model's output and a data set's target.
class Loss {
 public:
  /// `output` is the model's for some batch. `target` is null where the loss makes its own from the inputs. Rejects a
  /// target of the wrong shape, or a value in it that is out of range.
  Loss(const LossChoice& choice, const ir::Value& output, const data::Column* target, const Notes& notes);

  const std::string& name() const { return choice_.name; }
  Source source() const { return choice_.source(); }

  /// The same loss without smoothing and class weights.
  LossChoice for_scoring() const { return {.name = choice_.name, .own = choice_.own}; }

  /// The type that the whole target is fed as.
  const Type& target_type() const { return target_type_; }

  /// True if a batch's loss is not the sum of its samples'.
  bool mixes_samples() const { return mixes_samples_; }

  /// The sum of the loss over a batch, and its count.
  ir::Values total(const ir::Value& output, const ir::Value& target) const;

  /// The predicted and the true classes, as int64; a negative true one does not count. Empty if the loss is not about
  /// classes.
  ir::Values decisions(const ir::Value& output, const ir::Value& target) const;

  /// How many there are to decide between. Zero if that changes with the batch.
  int64_t classes() const { return classes_; }

 private:
  void fit_target(const ir::Value& output, const data::Column& target, const Notes& notes);
  void fit_labels(const ir::Value& output, const data::Column& target);
  void fit_elements(const ir::Value& output, const data::Column& target);
  void fit_own(const ir::Value& output, const data::Column& target);
  void fit_tokens(const ir::Value& output, const Notes& notes);
  void fit_class_weights(const data::Column* target);
  void require_word_for_each_class(const data::Column& target, const Notes& notes) const;
  void note_logits(const ir::Value& output, const Notes& notes) const;

  /// The output and the target in the dtypes and shapes that the criterion takes.
  std::pair<ir::Value, ir::Value> arrange(const ir::Value& output, const ir::Value& target) const;
  ir::Value own_losses(const ir::Value& output, const ir::Value& target) const;

  LossChoice choice_;
  const Criterion* criterion_ = nullptr;  // null for a loss of the user's own
  Type target_type_;
  int64_t class_axis_ = -1;
  int64_t classes_ = 0;
  bool mixes_samples_ = false;
  ir::ClassOptions options_;
};

}  // namespace burnish::train
