#pragma once

#include "run/outputs.h"

// Saving a model as a folder of the layout that it was loaded from.
namespace burnish::run {

/// True if `path` is to be such a folder. Rejects the name of a file for a model of several.
bool takes_whole_folder(const model::Network& network, const std::string& path);

/// The ONNX files that the folder gets.
Paths graph_files_in(const model::Network& network, const std::string& folder);

/// Rejects a folder with ONNX files that would be taken for a part of the model, and twins that cannot be saved.
void require_savable(const model::Network& network, const std::string& folder);

/// No file is replaced until all are written.
void save_folder(const model::Network& network, const std::string& folder);

}  // namespace burnish::run
