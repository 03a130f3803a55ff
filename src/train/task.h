#pragma once

#include "train/adapter_file.h"
#include "train/learner.h"

namespace burnish::train {

/// What a run learns, and from what: the model as it is adapted, the weights that train, and the data.
class Task {
 public:
  /// Rejects bad options and data. `validation` may be null. `own_loss` stands for the options' loss function.
  Task(Network network, const data::Table& data, const data::Table* validation, const TrainOptions& options,
       const OwnLoss& own_loss = nullptr);

  const TrainOptions& options() const { return options_; }
  const Optimizer& optimizer() const { return optimizer_; }
  const TrainPlan& plan() const { return plan_; }

  /// The positions of the weights that change, in order.
  const std::vector<size_t>& chosen() const { return chosen_; }

  Examples& examples() { return examples_; }

  /// Null if there is nothing to validate on.
  Examples* validation() { return validation_ ? &*validation_ : nullptr; }

  /// The adapted model, until `take_learner`. Its weights' values may be changed until then.
  Network& network() { return network_; }

  /// Moves the weights into a learner, so that they are held once if the caller has dropped its network.
  /// Where a frozen backbone's features are to be computed once, that happens now.
  Learner take_learner();

  /// The model to save, from the learner's.
  Network finished(const Network& trained) const { return adaptation_.folded(trained); }

  /// The validation score of a finished network, where it can differ from the one that training saw.
  std::optional<Score> score_as_saved(const Network& finished);

  /// Absent without LoRA.
  std::optional<checkpoint::Safetensors> adapter(const Network& trained) const;

 private:
  Network adapted(Network network, const data::Table& data);
  std::vector<size_t> choose_weights();
  void drop_cut_off_weights();
  std::vector<WeightRule> rules() const;
  std::shared_ptr<const Backbone> cache_features();

  const TrainOptions options_;
  Optimizer optimizer_;
  Adaptation adaptation_;
  Network network_;
  std::vector<size_t> chosen_;
  Examples examples_;
  std::optional<Examples> validation_;
  TrainPlan plan_;
  double head_rate_ = 0;
  bool is_widened_ = false;
};

}  // namespace burnish::train
