#pragma once

#include "feed/loader.h"

namespace burnish::train {

/// A data set's samples, parted. Both parts are sorted.
struct Split {
  std::vector<int64_t> training, validation;
};

/// Holds out about this share, chosen by the seed. Each class gives its own share and keeps a sample to train on, and
/// samples with equal inputs stay together, so that no copy of a held-out one is trained on.
Split hold_out(const feed::Loader& loader, double share, uint64_t seed, int threads);

/// The split of runs whose checkpoints are of version 1: the first of the shuffled samples.
Split hold_out_unstratified(int64_t samples, double share, uint64_t seed);

}  // namespace burnish::train
