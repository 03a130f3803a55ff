#pragma once

#include "model/network.h"
#include "model/notes.h"
#include "train/step/optimizer.h"

namespace burnish::train {

struct Rates {
  double usual, of_new_head;
};

/// True for a model that is taken to be pretrained.
bool is_large(const model::Network& network);

/// Learning rates that improve a model of this size without wrecking it. docs/fine-tuning.md has the rule.
Rates default_rates(const model::Network& network, const std::vector<size_t>& trainable, const Optimizer& optimizer,
                    const Notes& notes);

}  // namespace burnish::train
