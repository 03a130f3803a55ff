#pragma once

#include "train/examples.h"

namespace burnish::train {

/// The positions of the weights that train: those whose role allows it, narrowed by shell patterns over their names.
/// Rejects a pattern that matches none of them, and a choice that leaves nothing.
std::vector<size_t> choose_weights(const importer::ModelFile& file, const std::vector<std::string>& train_only,
                                   const std::vector<std::string>& freeze);

/// Rejects an unknown name, and settings that are out of range or mean nothing to that optimizer.
Optimizer optimizer_from(const TrainOptions& options);

/// A network whose chosen weights have moved into a training step, so that only one copy of them exists.
class Learner {
 public:
  Learner(Network network, std::vector<size_t> chosen, const Loss& loss, const Optimizer& optimizer);

  Step& step() { return *step_; }

  Score evaluate(Examples& examples) const;

  /// The network with a copy of the weights as they are now.
  Network network() const;

 private:
  Network frozen_;  // the chosen weights are absent
  std::vector<size_t> chosen_;
  std::unique_ptr<Step> step_;
};

}  // namespace burnish::train
