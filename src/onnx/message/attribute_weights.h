#pragma once

namespace onnx {
class GraphProto;
}

// ai.onnx.ml's linear models keep their weights in attributes. In memory they are initializers like any others, which
// the node reads as its second and third inputs.
namespace burnish::importer {

void lift_attribute_weights(onnx::GraphProto& graph);

/// The initializers must hold their data inline.
void restore_attribute_weights(onnx::GraphProto& graph);

}  // namespace burnish::importer
