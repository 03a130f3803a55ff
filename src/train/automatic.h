#pragma once

#include "train/pacer.h"
#include "train/samplers.h"

// What `--epochs auto` chooses before a run starts. docs/fine-tuning.md has the rules.
namespace burnish::train {

/// With a share to hold out if there is no validation data, the best weights kept, and a length that it will not reach.
TrainOptions with_open_length(TrainOptions options, int64_t samples, bool has_validation_data);

/// In steps.
int64_t automatic_warmup(int64_t steps_per_epoch, const TimeBudget& time);

/// In epochs. `is_large` is for a model that is taken to be pretrained.
int64_t automatic_patience(int64_t steps_per_epoch, bool is_large);

/// Rounded to the digits that the two have, so that it prints as people would write it.
double rate_times(double rate, double factor);

/// Short runs from the same start, at several multiples of a learning rate.
struct RateSearch {
  Trainer& trainer;
  Sampler& sampler;

  /// Of the trainer's weights, on at most so many samples.
  std::function<double(int64_t samples)> validation_loss;

  double rate = 0;
  int64_t steps_per_epoch = 1;
  bool is_large = false;
  TimeBudget time;
  distributed::Group& replicas;

  /// The factor to train with. The trainer is left as it was.
  double best_factor(const Notes& notes) const;
};

/// The options that give the same run, in the place of those that left its length open. `rate` is the option for that.
std::string options_to_repeat(const TrainOptions& settled, const Pace& pace, int64_t steps_per_epoch,
                              const std::string& rate);

}  // namespace burnish::train
