#pragma once

#include "checkpoint/safetensors.h"
#include "train/trainer.h"

// A trainer's state as a safetensors file: all of what `save_state` writes, and most of a checkpoint.
// docs/checkpoints.md gives the format.
namespace burnish::train {

/// The weights that train, and what the optimizer keeps for each.
class StateLayout {
 public:
  StateLayout(const model::Network& network, const std::vector<size_t>& trainable, const Optimizer& optimizer);

  /// With the model's recipe and the names of its classes.
  static checkpoint::Safetensors contents_of(const Trainer& trainer);

  /// Sentences about the weights that a file has otherwise.
  std::vector<std::string> weight_faults(const checkpoint::Safetensors& saved) const;

  /// Absent if the file lacks a part.
  std::optional<StepState> state_in(const checkpoint::Safetensors& saved) const;

  /// One array for each weight, in its dtype, or none if any is missing. With no kind: the weights themselves.
  Arrays arrays_in(const checkpoint::Safetensors& saved, const std::string& kind) const;

  void add_arrays(checkpoint::Safetensors& contents, const std::string& kind, const Arrays& arrays) const;

 private:
  Arrays stored_in(const checkpoint::Safetensors& saved, const std::string& kind) const;

  std::vector<std::string> names_;
  Types types_;
  std::vector<std::string> slots_;
};

std::string state_name(const std::string& kind, const std::string& name);

/// A whole number from 0 in the metadata.
std::optional<int64_t> count_in(const checkpoint::Safetensors& saved, const std::string& key);

}  // namespace burnish::train
