#pragma once

#include "train/loop.h"

namespace burnish::run {

/// What a run learns from: a data set, or batches that come one at a time.
struct TrainingData {
  std::optional<data::Table> table;

  /// Gives nothing at the end of an epoch, and then starts again. `table` is its first batch.
  std::function<std::optional<data::Table>()> batches;

  std::optional<data::Table> validation;
};

/// One replica's part of a run, from the options and the data to a trained network.
class ReplicaRun {
 public:
  /// Finds all that is wrong with the data, the options and any checkpoint to resume, before the first step.
  ReplicaRun(model::Network network, const TrainingData& data, const TrainOptions& options,
             const tasks::OwnLoss& loss_function, const train::TimeBudget& time, distributed::Group& replicas);

  /// Moves the weights into a trainer, so that they are held once if the caller has dropped its own network.
  train::Trainer& make_trainer();

  /// Calls `on_start` once the step is compiled, with the last step of a run that is resumed.
  train::Ending run(const std::function<void(const TrainPlan&, const std::optional<StepReport>&)>& on_start);

  bool validates() const { return validation_.has_value(); }

  /// The validation score of a finished network, where it can differ from the one that training saw.
  /// It fills the gallery, if there is one.
  std::optional<Score> score_as_saved(const model::Network& finished, const TrainResult& result,
                                      tasks::Gallery* gallery) const;

  /// Lets the task settle on the validation data how it reads the model's outputs, and records that in the network.
  /// Gives the score then. Absent for a task that has nothing to settle.
  std::optional<Score> calibrate(model::Network& finished) const;

 private:
  struct Validation {
    feed::Loader loader;
    std::vector<int64_t> samples;
    int64_t batch_size = 0;  // the step's, or less where memory is short
  };

  void part_data(const TrainingData& data);
  void check_data() const;
  void make_plan();
  void make_fingerprint();
  void cache_features();
  void fit_new_head();
  void tune_gently();
  double fit_validation(const tasks::Evaluator& evaluator, const train::StepMemory& step);
  double expected_peak(const train::StepMemory& step, double scoring, double folding) const;
  void settle_rate(const std::function<Score(feed::Samples)>& score);
  train::Pacer::Plan pacing() const;
  void note_ending(const train::Ending& ending) const;
  int64_t steps_per_epoch() const;

  TrainOptions options_;  // with the task's defaults
  train::TimeBudget time_;
  distributed::Group& replicas_;
  double earlier_peak_;  // of the process's memory
  std::optional<train::Checkpoints> checkpoints_;
  std::optional<train::Setup> setup_;  // until there is a trainer
  tasks::Pipeline pipeline_;
  feed::Loader loader_;
  std::vector<int64_t> samples_;
  std::optional<Validation> validation_;
  std::optional<feed::Loader> validation_features_;
  tasks::Forward forward_;
  std::unique_ptr<train::Sampler> sampler_;
  std::vector<int64_t> visited_;
  TrainPlan plan_;
  train::Fingerprint fingerprint_;
  std::optional<train::Trainer> trainer_;
  bool is_stratified_ = true, tries_rate_ = false, is_rounded_ = false;
  bool is_large_ = false, has_one_rate_ = true;
  bool is_schedule_open_ = false;  // to what suits a fitted head
  int64_t patience_ = 0;           // that the user gave to a run of open length
};

}  // namespace burnish::run
