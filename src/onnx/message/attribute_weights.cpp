#include "onnx/message/attribute_weights.h"

#include <onnx/onnx_pb.h>

#include <array>

#include "onnx/message/tensors.h"

namespace burnish::importer {
namespace {

constexpr std::array kAttributes{"coefficients", "intercepts"};

bool is_linear_model(const onnx::NodeProto& node) {
  return node.domain() == "ai.onnx.ml" && node.output_size() > 0 &&
         (node.op_type() == "LinearClassifier" || node.op_type() == "LinearRegressor");
}

template <class Field>
auto find_named(Field& field, const std::string& name) {
  return std::ranges::find_if(field, [&](const auto& entry) { return entry.name() == name; });
}

}  // namespace

void lift_attribute_weights(onnx::GraphProto& graph) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (!is_linear_model(node) || node.input_size() != 1) continue;
    for (const char* name : kAttributes) {
      const auto attribute = find_named(*node.mutable_attribute(), name);
      if (attribute == node.mutable_attribute()->end() || attribute->floats_size() == 0) break;
      onnx::TensorProto& tensor = *graph.add_initializer();
      tensor.set_name(node.output(0) + "." + name);
      tensor.set_data_type(onnx::TensorProto::FLOAT);
      tensor.add_dims(attribute->floats_size());
      tensor.mutable_float_data()->Swap(attribute->mutable_floats());
      node.add_input(tensor.name());
    }
  }
}

void restore_attribute_weights(onnx::GraphProto& graph) {
  ExternalData none(std::nullopt);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    while (is_linear_model(node) && node.input_size() > 1 && node.input_size() <= 1 + std::ssize(kAttributes)) {
      const int last = node.input_size() - 1;
      const auto tensor = find_named(*graph.mutable_initializer(), node.input(last));
      const auto attribute = find_named(*node.mutable_attribute(), kAttributes[last - 1]);
      if (tensor == graph.mutable_initializer()->end() || attribute == node.mutable_attribute()->end()) break;
      const Array values = read_tensor(*tensor, none).converted(DType::Float32);
      attribute->mutable_floats()->Assign(values.data<float>(), values.data<float>() + values.size());
      graph.mutable_initializer()->erase(tensor);
      node.mutable_input()->RemoveLast();
    }
  }
}

}  // namespace burnish::importer
