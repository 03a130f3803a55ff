#pragma once

#include "train/network.h"

namespace burnish::train {

/// A network cut in two: a frozen part that gives features, and a head that holds every weight that trains.
class Backbone {
 public:
  /// Null unless the frozen part has a product or a convolution, and gives each sample features of its own whose shape
  /// does not depend on the inputs' free lengths. `sample` is some batch.
  static std::shared_ptr<const Backbone> find(const Network& network, const std::vector<size_t>& chosen,
                                              const Arrays& sample);

  /// From inputs to features.
  runtime::Function features() const;

  /// With a first axis of one.
  const Types& feature_types() const { return feature_types_; }

  /// The prediction, from the chosen weights and the features.
  ir::Value head(const ir::Values& weights, const ir::Values& features, ir::Reader& reader) const;

 private:
  struct Cut {
    ir::Values inputs, weights, features;
    ir::Value prediction;
  };

  Backbone(Network network, std::vector<size_t> chosen, Types input_types);
  Cut cut(const Types& input_types, ir::Reader& reader) const;

  Network frozen_;  // the chosen weights are absent
  std::vector<size_t> chosen_;
  Types input_types_, feature_types_;
};

}  // namespace burnish::train
