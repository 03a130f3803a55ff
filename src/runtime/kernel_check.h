#pragma once

#include <optional>
#include <string>

#include "backend/backend.h"

namespace burnish::runtime {

/// Compares one launch with the reference evaluator. Make it before the launch, which may write over its operands.
class KernelCheck {
 public:
  /// The device is null for the host.
  KernelCheck(const Device* device, const backend::KernelRequest& request, const backend::Arguments& arguments);

  /// Describes the first element of the outputs that is further from the reference than rounding explains.
  /// `may_round` is for a kernel that rounds its operands below float32.
  std::optional<std::string> first_difference(const backend::Arguments& arguments, bool may_round);

 private:
  bool is_explained_by_noise(size_t output, int64_t element, double error, bool may_round);

  const Device* device_;
  ir::OpPtr op_;
  Arrays operands_, expected_;
  std::vector<Arrays> noisy_results_;
};

}  // namespace burnish::runtime
