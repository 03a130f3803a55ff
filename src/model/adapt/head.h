#pragma once

#include "model/network.h"
#include "model/notes.h"

namespace burnish::model {

/// Gives each layer its own copy of a uniform weight that the exporter shared between unrelated layers.
void split_merged_constants(Network& network, const Notes& notes);

struct NewHead {
  int64_t outputs = 0;
  std::vector<std::string> class_names;  // may be empty
  uint64_t seed = 0;

  /// Gives the type of the model's prediction, for a model that has no last layer to rebuild.
  std::function<Type()> features;

  /// An added layer scores each token, and not their mean.
  bool keeps_tokens = false;
};

/// Starts the last layer afresh, or adds one on the model's pooled features.
void replace_head(Network& network, const NewHead& head, const Notes& notes);

}  // namespace burnish::model
