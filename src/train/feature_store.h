#pragma once

#include <cstdio>

#include "data/feed.h"
#include "train/backbone.h"
#include "train/inputs.h"

namespace burnish::train {

/// A backbone's features for the rows of a data set. They are kept in a temporary file, so memory does not grow with
/// the data.
class FeatureStore {
 public:
  /// Computes them all, in batches that do not depend on the rows' order. Null if the file cannot be written.
  static std::unique_ptr<FeatureStore> compute(const Backbone& backbone, Inputs& inputs, std::vector<int64_t> rows);

  /// Points `batch` at the given rows' features, in memory that the next call reuses.
  void gather(std::span<const int64_t> rows, Arrays& batch);

  static size_t bytes_per_row(const Backbone& backbone);

 private:
  explicit FeatureStore(const Backbone& backbone);

  /// Calls pread or pwrite for each row of each array. False if one falls short.
  template <class Transfer>
  bool transfer(std::span<const int64_t> rows, const Arrays& batch, Transfer call) const;

  Types types_;
  size_t row_bytes_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<data::Room> rooms_;
};

}  // namespace burnish::train
