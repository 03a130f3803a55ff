#pragma once

#include "onnx/message/message.h"

// The metadata entry `class_names` holds a JSON list of strings.
namespace burnish::importer {

/// From the metadata, or else the labels of a scikit-learn classifier. Empty if the model has neither.
std::vector<std::string> read_class_names(const onnx::ModelProto& model);

void write_class_names(onnx::ModelProto& model, const std::vector<std::string>& names);

std::string class_names_as_text(const std::vector<std::string>& names);

/// Empty unless the text is such a list.
std::vector<std::string> class_names_in(const std::string& text);

}  // namespace burnish::importer
