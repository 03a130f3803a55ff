#include "onnx/message/class_names.h"
#include "core/json_limits.h"

#include <onnx/onnx_pb.h>

#include <nlohmann/json.hpp>

namespace burnish::importer {
namespace {

constexpr std::string_view kKey = "class_names";

template <class Numbers>
std::vector<std::string> as_words(const Numbers& numbers) {
  std::vector<std::string> words;
  words.reserve(numbers.size());
  for (const int64_t number : numbers) words.push_back(std::to_string(number));
  return words;
}

std::vector<std::string> classifier_labels(const onnx::GraphProto& graph) {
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

std::string class_names_as_text(const std::vector<std::string>& names) {
  return nlohmann::json(names).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<std::string> class_names_in(const std::string& text) {
  if (json_excess(text)) return {};
  const auto list = nlohmann::json::parse(text, nullptr, false);
  if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_string)) return {};
  return list.get<std::vector<std::string>>();
}

std::vector<std::string> read_class_names(const onnx::ModelProto& model) {
  for (const auto& entry : model.metadata_props()) {
    if (entry.key() == kKey) return class_names_in(entry.value());
  }
  std::vector<std::string> labels = classifier_labels(model.graph());
  if (labels == as_words(all_axes(std::ssize(labels)))) labels.clear();
  return labels;
}

void write_class_names(onnx::ModelProto& model, const std::vector<std::string>& names) {
  auto& entries = *model.mutable_metadata_props();
  for (int i = entries.size() - 1; i >= 0; --i) {
    if (entries[i].key() == kKey) entries.DeleteSubrange(i, 1);
  }
  if (names.empty()) return;
  auto& entry = *entries.Add();
  entry.set_key(kKey);
  entry.set_value(class_names_as_text(names));
}

}  // namespace burnish::importer
