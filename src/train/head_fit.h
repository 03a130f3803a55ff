#pragma once

#include "distributed/group.h"
#include "train/setup.h"

namespace burnish::train {

/// Fits the network's new last layer to the features that the rest gives for some of these samples, so that tuning
/// starts from a working model. False, with nothing done, unless those features are one vector for each sample.
/// Computing them ends early once it has taken `most_seconds`. Every replica gets the first one's result.
bool fit_head(Setup& setup, const std::vector<int64_t>& samples, double most_seconds, distributed::Group& replicas,
              const Notes& notes);

}  // namespace burnish::train
