#include "support/text_models.h"

#include <onnx/defs/parser.h>

#include <cmath>
#include <stdexcept>

namespace burnish {

std::string model_from_text(const std::string& graph) {
  onnx::ModelProto model;
  const std::string text = R"(<ir_version: 8, opset_import: ["": 17]> model )" + graph;
  if (const auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK()) {
    throw std::invalid_argument(status.ErrorMessage());
  }
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (tensor.data_type() != onnx::TensorProto::FLOAT || tensor.float_data_size() > 0) continue;
    int64_t size = 1;
    for (const int64_t length : tensor.dims()) size *= length;
    for (int64_t i = 0; i < size; ++i) tensor.add_float_data(0.3F * std::sin(static_cast<float>(i * i + size)));
  }
  return model.SerializeAsString();
}

}  // namespace burnish
