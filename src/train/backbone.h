#pragma once

#include "train/setup.h"

namespace burnish::train {

/// A network cut in two: a frozen part that gives features, and a head that holds every weight that trains.
class Backbone {
 public:
  /// Null unless the frozen part has a product or a convolution, and gives each sample features of its own whose shape
  /// does not depend on the inputs' free lengths. `sample` is some batch's inputs. Without `needs_layers`, any
  /// frozen part will do.
  static std::shared_ptr<const Backbone> find(const Setup& setup, const Arrays& sample, bool needs_layers = true);

  /// From inputs to features.
  runtime::Function features() const;

  /// With a first axis of one.
  const Types& feature_types() const { return feature_types_; }

  /// The task's outputs, from the features and the model's operands, which are the weights that train.
  tasks::NamedValues head(const model::Trace& model, const ir::Values& features) const;

 private:
  struct Cut {
    ir::Values inputs, weights, features;
    tasks::NamedValues outputs;
  };

  Backbone(const Setup& setup, Types input_types);
  Cut cut(const Types& input_types, ir::Reader& reader) const;

  model::Network frozen_;  // the weights that train are absent
  tasks::Pipeline pipeline_;
  std::vector<size_t> trainable_;
  Types input_types_, feature_types_;
};

}  // namespace burnish::train
