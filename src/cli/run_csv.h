#pragma once

#include "burnish/model.h"

namespace burnish::cli {

/// Writes a row for each sample: its file, if `files` is not empty; its class, if the model names its classes; and then
/// every number of every output.
void save_csv(const std::string& path, const TensorMap& outputs, const ModelInfo& model,
              const std::vector<std::string>& files);

}  // namespace burnish::cli
