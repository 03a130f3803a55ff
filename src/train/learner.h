#pragma once

#include "train/examples.h"

namespace burnish::train {

/// A network whose chosen weights have moved into a training step, so that only one copy of them exists.
class Learner {
 public:
  /// There is a rule for each chosen weight. With a backbone, batches hold its features instead of the inputs.
  Learner(Network network, std::vector<size_t> chosen, std::vector<WeightRule> rules, const Loss& loss,
          const Optimizer& optimizer, const std::shared_ptr<const Backbone>& backbone);

  Step& step() { return *step_; }

  Score evaluate(Examples& examples, distributed::Group& replicas) const;

  /// The network with a copy of the weights as they are now.
  Network network() const { return network_with(step_->weights()); }

  /// The network with these values for the weights that train.
  Network network_with(const Arrays& trained) const;

 private:
  Network frozen_;  // the chosen weights are absent
  std::vector<size_t> chosen_;
  std::unique_ptr<Step> step_;
};

}  // namespace burnish::train
