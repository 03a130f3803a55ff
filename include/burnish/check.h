#pragma once

#include "burnish/model.h"

namespace burnish {

struct CheckOptions {
  /// Unset: random inputs of the declared shapes.
  std::optional<Dataset> data;

  /// How many samples to use, unless the file fixes that. The reference is slow.
  int64_t batch_size = 2;

  /// As in TrainOptions.
  std::string target;
  std::string loss;

  Notes on_note;
};

/// How many runs of a kernel were compared.
struct CheckedKernels {
  int64_t forward = 0;
  int64_t backward = 0;  // all of a training step, or of a gradient where the model cannot be trained
};

/// Runs the model forward and backward, and compares each tuned kernel with plain loops on the same operands.
/// Throws an Error that names the first that differs. It uses the model up, as training changes the weights.
BURNISH_API CheckedKernels check_kernels(Model model, const CheckOptions& options = {});

/// Reads a serialised TensorProto, such as the `input_0.pb` of ONNX's test data.
BURNISH_API Tensor load_onnx_tensor(const std::string& path);

}  // namespace burnish
