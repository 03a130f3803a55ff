#pragma once

#include "data/settings.h"
#include "feed/matching.h"
#include "tasks/losses/loss_model.h"
#include "tasks/task.h"

namespace burnish::tasks {

/// The options that concern a task. TrainOptions says what each means.
struct TaskOptions {
  std::string task, target, loss, loss_at;
  OwnLoss own_loss;
  double label_smoothing = 0;
  std::optional<double> dpo_beta;
  std::vector<double> class_weights;
  bool balance_classes = false;
  int64_t classes = 0;
  bool count_classes = false;
  uint64_t seed = 0;
  int64_t batch_size = 32;
  int64_t max_tokens = 64;
  int64_t top = 3;
  std::optional<double> min_score;
  Notes notes;

  bool wants_new_head() const { return classes != 0 || count_classes; }
};

/// A model and data whose task is being settled: all that a task looks at to recognise them, and may change to fit
/// them.
class Job {
 public:
  Job(model::Network& network, const data::Table& table, TaskOptions options, Purpose purpose);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  model::Network& network;
  const data::Table& table;
  const TaskOptions options;
  const Purpose purpose;

  /// The model's own, without what a new last layer outdates.
  const std::optional<Recipe> recorded;

  /// What has been decided so far.
  Recipe recipe;

  /// True if the data has text, and the model takes tokens.
  const bool reads_text;

  feed::Targets targets;

  /// Null unless there is exactly one.
  const data::Column* target() const { return targets.columns.size() == 1 ? targets.columns[0] : nullptr; }

  /// Rejects data that has none, unless the job is to predict.
  void require_target() const;

  /// The file beside which the model's settings lie.
  const std::string& model_path() const { return table.options.model.empty() ? network.path : table.options.model; }

  /// The config.json beside the model. It is absent for a tuned model, which training may have made another.
  data::Setting config() const;

  /// The inputs for the first few samples. Texts are stood in for by a few tokens, so that no tokenizer is needed.
  Arrays example(int64_t samples);

  /// For a task that makes the inputs by itself: `example` then takes them from this loader.
  void take_examples_from(feed::Loader loader) { examples_ = std::move(loader); }

  /// The graph of the tensor that a loss would be taken of, for some samples.
  const ir::Value& output();

  /// The same output, computed.
  Array compute_output();

  /// "[N,10]".
  std::string output_shape();

  /// Takes the loss of another tensor than the usual one.
  void choose_output(const std::string& name);

  /// Call it after an edit to the network.
  void network_changed();

  /// A setting that the recipe has recorded for this task. Empty if it has none.
  std::string recorded_setting(std::string_view task, const std::string& name) const;

  /// How many samples `output` is for.
  int64_t example_samples();

 private:
  const feed::Loader& examples();

  std::optional<feed::Loader> examples_;
  ir::Value output_;
};

}  // namespace burnish::tasks
