#include "onnx/message/metadata.h"

#include <onnx/onnx_pb.h>

namespace burnish::importer {
namespace {

template <class Numbers>
std::vector<std::string> as_words(const Numbers& numbers) {
  std::vector<std::string> words;
  words.reserve(numbers.size());
  for (const int64_t number : numbers) words.push_back(std::to_string(number));
  return words;
}

std::vector<std::string> labels_in_graph(const onnx::GraphProto& graph) {
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (node.domain() != "ai.onnx.ml" || !attribute.name().starts_with("classlabels_")) continue;
      if (attribute.strings_size() > 0) return {attribute.strings().begin(), attribute.strings().end()};
      if (attribute.ints_size() > 0) return as_words(attribute.ints());
    }
    if (node.op_type() != "ArrayFeatureExtractor" || node.input_size() == 0 || node.input(0) != "classes") continue;
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      if (tensor.name() != node.input(0)) continue;
      if (tensor.string_data_size() > 0) return {tensor.string_data().begin(), tensor.string_data().end()};
      return tensor.int32_data_size() > 0 ? as_words(tensor.int32_data()) : as_words(tensor.int64_data());
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> classifier_labels(const onnx::ModelProto& model) {
  std::vector<std::string> labels = labels_in_graph(model.graph());
  if (labels == as_words(all_axes(std::ssize(labels)))) labels.clear();
  return labels;
}

Metadata read_metadata(const onnx::ModelProto& model) {
  Metadata metadata;
  for (const auto& entry : model.metadata_props()) metadata.emplace(entry.key(), entry.value());
  return metadata;
}

void write_metadata(onnx::ModelProto& model, Metadata metadata) {
  std::vector<std::string> order;
  for (const auto& entry : model.metadata_props()) order.push_back(entry.key());
  for (const auto& [key, value] : metadata) order.push_back(key);
  model.clear_metadata_props();
  for (const std::string& key : order) {
    const auto pending = metadata.extract(key);
    if (pending.empty()) continue;
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(pending.mapped());
  }
}

}  // namespace burnish::importer
