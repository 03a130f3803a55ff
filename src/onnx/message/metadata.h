#pragma once

#include "onnx/message/message.h"

namespace burnish::importer {

/// The labels of a scikit-learn classifier. Empty if the model has none, or they only count from 0.
std::vector<std::string> classifier_labels(const onnx::ModelProto& model);

Metadata read_metadata(const onnx::ModelProto& model);

/// Entries that the model has already keep their order.
void write_metadata(onnx::ModelProto& model, Metadata metadata);

}  // namespace burnish::importer
