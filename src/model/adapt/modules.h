#pragma once

#include "model/network.h"

// A network's layers, by the names of the PyTorch modules that they were exported from.
namespace burnish::model {

struct Module {
  /// Such as "model.layers.0.self_attn.q_proj".
  std::string name;

  /// As the store names it.
  std::string weight;

  int64_t inputs = 0, outputs = 0;
  Shape window;  // empty for a product

  /// ONNX Runtime GenAI joins three modules in one product. This one's outputs begin there, among all of the weight's.
  int64_t first_output = 0, all_outputs = 0;

  bool has_outputs_first = false, is_quantised = false;

  /// The weight has another use too, as a tied embedding does.
  bool is_tied = false;

  /// As in importer::Layer.
  double factor = 1;
};

std::vector<Module> modules_of(const Network& network);

/// Gives each layer that is tied to an embedding a weight of its own.
void untie_layers(Network& network);

}  // namespace burnish::model
