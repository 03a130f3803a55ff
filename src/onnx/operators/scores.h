#pragma once

#include "onnx/call.h"

// What the models of ai.onnx.ml share. Scores have a row for each sample.
namespace burnish::importer {

/// The first input as a matrix of this dtype. A vector is one sample.
ir::Value feature_rows(const Call& n, DType dtype);

/// In the order of their numbers in TreeEnsemble.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// From the attribute `post_transform`, where that is a string.
PostTransform post_transform_of(const Call& n);
ir::Value transformed(PostTransform transform, const ir::Value& scores);

/// Two classes' scores from the second's alone, which is a probability or else a margin.
ir::Value with_first_class(const ir::Value& score, bool is_probability);

/// The vector of a classifier's labels: integers or strings.
ir::Value class_labels(const Call& n);

/// The attribute NAME as floats, or NAME_as_tensor. Empty if there is neither.
std::vector<double> floats_or_tensor(const Call& n, const std::string& name);

}  // namespace burnish::importer
