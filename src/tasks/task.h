#pragma once

#include "burnish/answer.h"
#include "burnish/score.h"
#include "feed/inputs.h"
#include "tasks/gallery.h"
#include "tasks/recipe.h"

namespace burnish::tasks {

using data::Purpose;
using NamedValues = std::map<std::string, ir::Value>;
using NamedArrays = std::map<std::string, Array>;

/// One part of a loss: `sum / max(count, least_divisor)`, where both are added up over a whole step's samples.
/// Sums, not means, so that micro-batches and replicas add up exactly. With a divisor of zero the step is skipped.
struct LossTerm {
  std::string name;
  ir::Value sum, count;
  double least_divisor = 0;
};

/// What a metric keeps of the samples so far. Replicas merge theirs by adding the sums and joining the records.
struct Tally {
  std::vector<double> sums;
  std::vector<double> records;

  /// Null unless a report is being written. `Task::tally` may then offer it each sample.
  Gallery* gallery = nullptr;
};

/// Stands for some bytes in a record. It has so few bits that a double holds it exactly.
inline double identity_of(std::string_view bytes) {
  return static_cast<double>(std::hash<std::string_view>()(bytes) >> 12);
}

/// A picture of an answer. With a palette of red, green and blue bytes, it has one channel of indices.
struct Drawing {
  data::Picture picture;
  std::vector<uint8_t> palette;
};

constexpr int64_t kUsualBatchSize = 32;

/// How a task trains where the user's options leave it open. TrainOptions says what each means.
struct TrainingDefaults {
  /// For Adam without LoRA. Absent: the trainer chooses by the model's size.
  std::optional<double> learning_rate;

  /// Multiply that rate for the weights of these names.
  std::map<std::string, double> rate_factors;

  /// Weights that the task made afresh, beside the network's `head`. They always train.
  std::vector<std::string> new_weights;

  /// These three apply where the run's length can be known. The share is of all its steps.
  int64_t epochs = 1;
  std::string schedule = "constant";
  double warmup_share = 0;

  double weight_decay = 0, clip = 0, ema = 0;
  int64_t batch_size = kUsualBatchSize;
};

/// A batch, and what `Task::summarize` made of it. A task that generates runs the session itself.
struct Outcome {
  const model::Session& session;
  const feed::Loader& loader;
  const feed::Batch& batch;
  const NamedArrays& results;
};

/// What a model is for. It is fitted to one model, holds none of its weights and never changes, so threads may share
/// it.
class Task {
 public:
  /// `outputs` are the tensors of the first graph that `forward` gives by default.
  explicit Task(std::vector<std::string> outputs) : outputs_(std::move(outputs)) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// Reads a table as samples with their targets, and rejects all that is wrong with it. It follows the recipe, and
  /// fills in what that leaves open. To predict, no target is needed.
  virtual feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                            feed::InputRecipe& recipe) const = 0;

  /// The tensors that the loss needs, from a batch's inputs, each with its samples first. By default that is "output".
  virtual NamedValues forward(model::Trace& model, const ir::Values& inputs) const;

  /// What assigns or matches targets to predictions belongs here too, as an operation with no gradient.
  /// Scores leave out what only helps training, such as label smoothing.
  virtual std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const = 0;

  /// True if a batch's loss is not the sum of its samples', so that a step must take all of its samples at once.
  virtual bool couples_samples() const { return false; }

  virtual TrainingDefaults training_defaults() const { return {}; }

  /// Reduces the outputs, in the graph, to what `tally` or `decode` needs on the host.
  virtual NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const = 0;

  virtual void tally(const Outcome& outcome, Tally& tally) const = 0;

  /// Adds the metrics to a score that has its loss, and names the one that early stopping follows.
  virtual void score(const Tally& tally, Score& score) const = 0;

  /// True if training ends with `calibrate`, where there is validation data.
  virtual bool calibrates() const { return false; }

  /// Settles how outputs become answers, such as by thresholds, and records that. Then as `score`, for those answers.
  virtual void calibrate(const Tally& /*tally*/, Recipe& /*recipe*/, Score& /*score*/, const Notes& /*notes*/) const {}

  /// True if an answer says little without the text that it is about.
  virtual bool answers_need_their_text() const { return false; }

  /// An answer for each of the batch's samples.
  virtual std::vector<Answer::Fields> decode(const Outcome& outcome) const = 0;

  /// For a task whose answers have pictures: the subfolder that each of a sample's goes in, or "" for the folder
  /// itself.
  virtual std::vector<std::string> picture_folders() const { return {}; }

  /// Those pictures, for the sample at this position in the batch, whose answer `decode` has given.
  virtual std::vector<Drawing> draw(const Outcome&, size_t /*position*/, const Answer::Fields&) const { return {}; }

 private:
  std::vector<std::string> outputs_;
};

/// The tensors of these names, side by side if there are several, with the samples on the first axis.
ir::Value output_of(const model::Trace& model, const std::vector<std::string>& names, const ir::Values& inputs);

class Job;

/// A line of the list of tasks.
struct TaskKind {
  std::string_view name;

  /// Why the model and the data are this task's. Empty if they are not.
  std::string (*recognise)(Job& job);

  /// Adapts the job's model, records its decisions in the job's recipe, and fits the task to both.
  /// Rejects a model or data that it cannot take, with what was seen.
  std::unique_ptr<Task> (*make)(Job& job);
};

/// In the order in which they are asked to recognise a job.
std::span<const TaskKind> task_kinds();

/// A name where the classes have names, and else the number.
Answer class_answer(const std::vector<std::string>& names, int64_t position);

}  // namespace burnish::tasks
