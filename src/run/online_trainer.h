#pragma once

#include "train/samplers.h"
#include "train/schedule.h"

namespace burnish::run {

/// A trainer whose task is settled by the first batch that it is given. See burnish::Trainer.
class OnlineTrainer {
 public:
  /// Rejects the options that only a whole run has a use for.
  OnlineTrainer(model::Network network, TrainOptions options, tasks::OwnLoss loss_function);

  double step(const data::Table& batch);
  model::Session snapshot() const;
  void save_state(const std::string& path) const;
  void load_state(const std::string& path);
  int64_t steps() const;

 private:
  /// The model as the first step will find it, and the parameters that train.
  std::pair<model::Network, std::vector<size_t>> before_first_step(const checkpoint::Safetensors* state) const;
  model::Network with_recorded_task(const checkpoint::Safetensors* state, TrainOptions& options) const;
  void restore(const checkpoint::Safetensors& state, train::Trainer& trainer) const;
  feed::Loader start(const data::Table& batch);

  std::optional<model::Network> network_;  // until the first step
  TrainOptions options_;
  tasks::OwnLoss loss_function_;
  std::optional<checkpoint::Safetensors> loaded_;  // likewise
  std::string loaded_path_;
  std::unique_ptr<train::Trainer> trainer_;
  std::optional<double> rate_;
  train::CollatedStep batches_;
};

}  // namespace burnish::run
