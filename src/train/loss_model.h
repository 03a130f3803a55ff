#pragma once

#include "train/loss.h"

namespace burnish::train {

/// The first output of an ONNX file whose two inputs are the prediction and the target. Its weights stay fixed.
OwnLoss loss_from_model(const std::string& path);

}  // namespace burnish::train
