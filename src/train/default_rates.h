#pragma once

#include "train/adaptation.h"
#include "train/optimizer.h"

namespace burnish::train {

struct Rates {
  double usual, of_new_head;
};

/// Learning rates that improve a pretrained model of this size without wrecking it. docs/fine-tuning.md has the rule.
Rates default_rates(const Network& network, const std::vector<size_t>& chosen, const Adaptation& adaptation,
                    const Optimizer& optimizer, const Notes& notes);

}  // namespace burnish::train
