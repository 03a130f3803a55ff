#pragma once

#include <random>

#include "onnx/message/editor.h"

namespace burnish::importer {

/// A product or an ungrouped convolution of the model's data with a stored weight, which may be quantised.
struct Layer {
  Editor::Node product;

  /// The node that gives the result as floats: `product`, or the rescaling after an integer product.
  Editor::Node last;

  std::string input;             // floats
  std::string weight;            // as it is stored
  DType dtype = DType::Float32;  // of the input and the result
  int64_t inputs = 0, outputs = 0;
  Shape window;  // empty for a product
  bool is_quantised = false;

  /// The weight is stored with the outputs first, as a convolution's always is.
  bool has_outputs_first = false;

  /// What the product is multiplied by.
  double factor = 1;
};

/// True for QuantizeLinear and DequantizeLinear.
bool quantises(const Editor::Node& node);

std::optional<Layer> layer_at(const Editor& editor, const Editor::Node& node);

/// How many nodes use a weight, directly or through transposes, casts and dequantisation.
size_t uses_of(const Editor& editor, const std::string& weight);

/// Uniform within one over the root of `fan_in`, as PyTorch starts a layer.
Array initial_weights(const Type& type, int64_t fan_in, std::mt19937_64& random);

}  // namespace burnish::importer
