#pragma once

#include "onnx/quantize/rounding.h"
#include "tasks/pipeline.h"

namespace burnish::run {

/// Some samples from all over a data set, on which a model is watched.
class Calibration {
 public:
  /// With no pipeline, the model's raw outputs stand for the task's tensors.
  Calibration(feed::Loader loader, std::optional<tasks::Pipeline> pipeline);

  int64_t samples() const { return samples_; }

  /// The inputs of one batch of as few samples as the model takes.
  Arrays example() const;

  /// Rejects data that takes one of these tensors to NaN or infinity.
  std::map<std::string, importer::ValueRange> ranges(const model::Network& network,
                                                     const std::vector<std::string>& tensors) const;

  /// The tensors that the task reads, for the first few batches.
  Arrays outputs(const model::Network& network) const;

 private:
  feed::Loader loader_;
  std::optional<tasks::Pipeline> pipeline_;
  std::vector<std::vector<int64_t>> batches_;
  int64_t samples_ = 0;
};

/// The mean, over the arrays, of the squared difference as a share of the variance of `expected`.
double noise_share(const Arrays& got, const Arrays& expected);

}  // namespace burnish::run
