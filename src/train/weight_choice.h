#pragma once

#include "burnish/training.h"
#include "train/network.h"

namespace burnish::train {

/// Shell patterns over the names and aliases of a file's weights.
class WeightPatterns {
 public:
  /// Rejects a pattern that matches nothing. Those of `train_only` must match a weight that can train, if `must_train`.
  WeightPatterns(const importer::ModelFile& file, const TrainOptions& options, bool must_train);

  bool freeze(const importer::WeightInfo& weight) const;
  bool allow(const importer::WeightInfo& weight) const;

 private:
  std::vector<std::string> train_only_, freeze_;
};

/// Pairs of weights that hold the same numbers, one an embedding table and the other not: exporters part them.
std::vector<Tie> find_ties(const Network& network);

/// Those of the chosen weights that the prediction has no derivative for, on these inputs.
std::vector<size_t> cut_off_weights(const Network& network, const std::vector<size_t>& chosen, const Arrays& inputs);

/// "'a', 'b', 'c' and 4 more".
std::string listed_names(const Network& network, const std::vector<size_t>& positions);

}  // namespace burnish::train
