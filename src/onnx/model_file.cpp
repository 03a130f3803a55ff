#include "onnx/model_file.h"

#include <fmt/ranges.h>

#include "core/errors.h"
#include "core/mapped_file.h"
#include "onnx/graph_checksum.h"
#include "onnx/link.h"
#include "onnx/message/editor.h"
#include "onnx/message/metadata.h"
#include "onnx/prediction.h"
#include "onnx/tracer.h"
#include "onnx/weight_aliases.h"
#include "onnx/weight_roles.h"

namespace burnish::importer {

struct ModelFile::Contents {
  std::string name;
  Message message;
  ModelDef model;  // its graph and functions are in `linked` instead
  LinkedGraph linked;
  uint64_t checksum;
  Metadata metadata;
  std::string prediction;
};

ModelFile::ModelFile(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
ModelFile::~ModelFile() = default;

ModelFile::Loaded ModelFile::from(ParsedModel parsed, const std::string& name) {
  auto& [message, model, weights] = parsed;
  LinkedGraph linked = link(model);
  const uint64_t checksum = checksum_of(model.graph);
  model.graph = {};
  model.functions = {};
  assign_roles(linked, weights, model.weights);
  assign_aliases(linked, model.weights);
  auto contents = std::make_unique<Contents>(name, std::move(message), std::move(model), std::move(linked), checksum);
  contents->metadata = read_metadata(*contents->message.proto);
  contents->prediction = find_prediction(contents->linked, contents->model.outputs);
  return {std::shared_ptr<const ModelFile>(new ModelFile(std::move(contents))), std::move(weights)};
}

ModelFile::Loaded ModelFile::read(std::span<const std::byte> bytes, const std::string& name, bool is_mapped_file) {
  try {
    return from(read_model(bytes, is_mapped_file ? std::optional(name) : std::nullopt), name);
  } catch (...) {
    ir::rethrow_at(name);
  }
}

ModelFile::Loaded ModelFile::edited(const Arrays& weights, const std::function<void(Editor&)>& change) const {
  try {
    Editor editor(contents_->message, *this, weights);
    change(editor);
    ParsedModel parsed = editor.finish();
    parsed.message.side_files = side_files();
    return from(std::move(parsed), name());
  } catch (...) {
    ir::rethrow_at(name());
  }
}

ModelFile::Loaded ModelFile::load(const std::string& path) { return read(MappedFile(path).bytes(), path, true); }

ModelFile::Loaded ModelFile::parse(std::span<const std::byte> bytes, const std::string& name_in_messages) {
  return read(bytes, name_in_messages, false);
}

const std::string& ModelFile::name() const { return contents_->name; }
int64_t ModelFile::opset() const { return contents_->model.opset; }
const std::vector<Port>& ModelFile::inputs() const { return contents_->model.inputs; }
const std::vector<Port>& ModelFile::outputs() const { return contents_->model.outputs; }
const std::vector<WeightInfo>& ModelFile::weights() const { return contents_->model.weights; }
const std::vector<OperatorCount>& ModelFile::operators() const { return contents_->linked.operators; }

const std::vector<std::string>& ModelFile::classes() const { return contents_->model.classes; }

uint64_t ModelFile::graph_checksum() const { return contents_->checksum; }

const GraphDef& ModelFile::graph() const { return contents_->linked.graph; }
const Metadata& ModelFile::metadata() const { return contents_->metadata; }
const std::vector<std::string>& ModelFile::side_files() const { return contents_->message.side_files; }
const std::string& ModelFile::prediction() const { return contents_->prediction; }

const Port* ModelFile::output_named(std::string_view name) const {
  const auto found = std::ranges::find(outputs(), name, &Port::name);
  return found == outputs().end() ? nullptr : &*found;
}

void ModelFile::require_supported() const {
  std::vector<std::string> unsupported;
  for (const OperatorCount& entry : operators()) {
    if (!entry.supported) unsupported.push_back(fmt::format("{} ({})", entry.name, entry.count));
  }
  if (!unsupported.empty()) {
    reject("{}: these operators are not supported: {}; export the model without them (docs/operators.md has the list)",
           name(), fmt::join(unsupported, ", "));
  }
  if (opset() > kNewestOpset) {
    reject("{}: opset {} is newer than this build knows; export for opset {} or lower", name(), opset(), kNewestOpset);
  }
  if (const auto& obstacles = contents_->model.obstacles; !obstacles.empty()) {
    reject("{}: {}; export the model with tensors of numbers in their place", name(), fmt::join(obstacles, "; "));
  }
}

ir::Values ModelFile::trace(const ir::Values& inputs, const ir::Values& weights, ir::Reader& reader,
                            const Tracing& tracing) const {
  require_supported();
  if (weights.size() != this->weights().size()) fail("{} has {} weights", name(), this->weights().size());
  try {
    const LinkedGraph& linked = contents_->linked;
    Tracer tracer(linked.slots, weights, reader, tracing);
    const std::optional<GraphDef> cut =
        tracing.outputs.empty() ? std::nullopt : std::optional(cut_at(linked, tracing.outputs));
    const GraphDef& graph = cut ? *cut : linked.graph;
    if (tracing.widen_from > 0) tracer.widen(graph, inputs);
    const Items items = tracer.run(graph, {inputs.begin(), inputs.end()});
    ir::Values results;
    for (const Item& item : items) {
      if (!item.tensor) reject("the output '{}' is not a tensor", graph.outputs[results.size()].text);
      results.push_back(item.tensor);
    }
    return results;
  } catch (...) {
    ir::rethrow_at(name());
  }
}

void ModelFile::save(const std::string& path, const Arrays& weights, const Metadata& metadata) const {
  const std::vector<WeightInfo>& declared = this->weights();
  if (weights.size() != declared.size()) fail("{} has {} weights, not {}", name(), declared.size(), weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].type() != declared[i].type) {
      reject("the weight '{}' is {}, not {}", declared[i].name, to_string(declared[i].type),
             to_string(weights[i].type()));
    }
  }
  write_model(contents_->message, weights, metadata, {name(), path});
}

}  // namespace burnish::importer
