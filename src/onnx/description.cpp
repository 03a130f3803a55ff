#include "onnx/description.h"

#include <array>

#include "core/errors.h"

namespace burnish::importer {

std::string NodeDef::origin() const {
  if (!name.empty()) return fmt::format("node '{}' ({})", name, op);
  return fmt::format("the node that gives '{}' ({})", outputs.empty() ? "" : outputs[0].text, op);
}

std::vector<GraphPtr> subgraphs_of(const NodeDef& node) {
  std::vector<GraphPtr> graphs;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* graph = std::get_if<GraphPtr>(&attribute.value)) graphs.push_back(*graph);
  }
  return graphs;
}

DType dtype_from_onnx(int64_t code) {
  using enum DType;

  constexpr std::array kByCode{Float32,    UInt8,          Int8,       UInt16,    Int16,        Int32,
                               Int64,      String,         Bool,       Float16,   Float64,      UInt32,
                               UInt64,     Complex64,      Complex128, BFloat16,  Float8E4M3FN, Float8E4M3FNUZ,
                               Float8E5M2, Float8E5M2FNUZ, UInt4,      Int4,      Float4E2M1,   Float8E8M0,
                               UInt2,      Int2,           Float6E2M3, Float6E3M2};
  if (code < 1 || code > std::ssize(kByCode)) reject("{} is not a known ONNX element type", code);
  return kByCode[code - 1];
}

int onnx_code_of(DType dtype) {
  int code = 1;
  while (dtype_from_onnx(code) != dtype) ++code;
  return code;
}

}  // namespace burnish::importer
