#include "onnx/message/provenance.h"

#include <onnx/onnx_pb.h>
#include <re2/re2.h>

#include <algorithm>
#include <unordered_set>

namespace burnish::importer {
namespace {

template <class Message>
std::string_view metadata_of(const Message& message, std::string_view key) {
  for (const auto& entry : message.metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}

std::unordered_set<std::string> captures_in(std::string_view text, const RE2& pattern) {
  std::unordered_set<std::string> found;
  for (std::string capture; RE2::FindAndConsume(&text, pattern, &capture);) found.insert(capture);
  return found;
}

// The newer exporter lists the module's parameters, and notes on each tensor what it is or what it was folded from.
void add_noted(const onnx::GraphProto& graph, std::unordered_map<std::string, Provenance>& known) {
  const std::string_view signature = metadata_of(graph, "pkg.torch.export.ExportedProgram.graph_signature");
  if (signature.empty()) return;
  const auto parameters = captures_in(signature, RE2(": PARAMETER target='([^']*)'"));
  if (parameters.empty()) return;  // older versions write the list in another way
  const RE2 quoted("'([^']*)'");
  const auto judge = [&](const auto& value) {
    const auto sources = captures_in(metadata_of(value, "pkg.onnxscript.optimizer.folded_from"), quoted);
    const std::string_view kind = metadata_of(value, "pkg.torch.export.graph_signature.InputSpec.kind");
    const auto is_parameter = [&](const std::string& name) { return parameters.contains(name); };
    if (kind == "PARAMETER" || std::ranges::any_of(sources, is_parameter)) {
      known[value.name()] = Provenance::Parameter;
    } else if (kind == "BUFFER" || kind == "CONSTANT_TENSOR" || !sources.empty()) {
      known.try_emplace(value.name(), Provenance::NoParameter);
    }
  };
  std::ranges::for_each(graph.value_info(), judge);
  std::ranges::for_each(graph.initializer(), judge);
}

}  // namespace

std::unordered_map<std::string, Provenance> provenance_in(const onnx::GraphProto& graph) {
  std::unordered_map<std::string, Provenance> known;
  add_noted(graph, known);
  // Some converters put every weight in a Constant node, which then says nothing.
  const auto holds_weights = [](const onnx::TensorProto& tensor) {
    return tensor.dims_size() > 1 && tensor.data_type() != onnx::TensorProto::INT64;
  };
  if (std::ranges::none_of(graph.initializer(), holds_weights)) return known;
  // The older exporter's name for what the module's code made. Simplifiers keep it when they make an initializer of it.
  const RE2 made_by_code("(?:.*/)?Constant(?:OfShape)?(?:_[0-9]+)?_output_0");
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (RE2::FullMatch(tensor.name(), made_by_code)) known[tensor.name()] = Provenance::NoParameter;
  }
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.op_type() != "Constant" || node.output_size() != 1) continue;
    const bool is_named_so = RE2::FullMatch(node.output(0), made_by_code);
    known.try_emplace(node.output(0), is_named_so ? Provenance::NoParameter : Provenance::Inline);
  }
  return known;
}

}  // namespace burnish::importer
