#pragma once

#include "onnx/message/editor.h"

// Exporters store equal tensors once. So the zero biases and unit scales of unrelated layers become one weight.
namespace burnish::importer {

/// True if it holds floats that are all the same.
bool is_uniform(const Array& array);

/// Gives each layer a copy of its own of such a weight, and gives the number of copies made. Layers that share their
/// main weight too, as the steps of an unrolled recurrence do, go on sharing.
int64_t split_merged_constants(Editor& editor);

}  // namespace burnish::importer
