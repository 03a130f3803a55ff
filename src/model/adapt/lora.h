#pragma once

#include "model/network.h"
#include "model/notes.h"

namespace burnish::model {

/// Adds LoRA's factors beside each layer whose weight is `wanted`, but for a new head. Their product is multiplied by
/// `scale`. Rejects a choice of none.
void add_lora(Network& network, int64_t rank, uint64_t seed,
              const std::function<bool(const importer::WeightInfo&)>& wanted, const Notes& notes, double scale = 1);

/// Folds each layer's factors into its weight. Beside a quantised weight they stay, as folding would round them away.
void fold_lora(Network& network);

/// A second factor with that scale in it.
Array scaled_factor(const Array& up, double scale);

/// What `fold_lora` adds to the memory in use: a copy of one weight at a time, or of all that are held elsewhere too.
size_t bytes_to_fold(const Network& network);

}  // namespace burnish::model
