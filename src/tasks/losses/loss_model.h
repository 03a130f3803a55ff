#pragma once

#include "graph/tracing.h"

namespace burnish::tasks {

/// A loss of the user's own. It gives a row for each sample, whose elements are averaged, or one number, which is the
/// batch's mean.
using OwnLoss = std::function<ir::Value(const ir::Value& prediction, const ir::Value& target, ir::Reader& reader)>;

/// Rejects what such a loss gave, if it is neither. `source` names the loss.
void require_row_of_losses(const ir::Value& losses, const ir::Value& prediction, std::string_view source);

/// The first output of an ONNX file whose two inputs are the prediction and the target. Its weights stay frozen.
OwnLoss loss_from_model(const std::string& path);

}  // namespace burnish::tasks
