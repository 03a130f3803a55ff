#pragma once

#include <string>

namespace burnish {

/// A serialised model, from a graph in ONNX's text syntax. Each of its initializers of floats that lists no values
/// is filled with small ones.
std::string model_from_text(const std::string& graph);

}  // namespace burnish
