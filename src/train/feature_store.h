#pragma once

#include "data/feed.h"
#include "train/backbone.h"
#include "train/inputs.h"

namespace burnish::train {

/// A backbone's features for the rows of a data set. They are spooled, so memory does not grow with the data.
class FeatureStore {
 public:
  /// Computes them all, in batches that do not depend on the rows' order. Null if there is no room for them.
  static std::unique_ptr<FeatureStore> compute(const Backbone& backbone, Inputs& inputs, std::vector<int64_t> rows);

  /// Points `batch` at the given rows' features, in memory that the next call reuses.
  void gather(std::span<const int64_t> rows, Arrays& batch);

  static size_t bytes_per_row(const Backbone& backbone);

 private:
  std::vector<int64_t> rows_;  // sorted, as the features are
  std::vector<data::Feed> features_;
  std::vector<int64_t> positions_;  // of the last batch's rows among them
};

}  // namespace burnish::train
