#include "onnx/model_file.h"

#include <fmt/ranges.h>

#include "core/errors.h"
#include "core/mapped_file.h"
#include "onnx/graph_checksum.h"
#include "onnx/link.h"
#include "onnx/message/editor.h"
#include "onnx/tracer.h"
#include "onnx/weight_aliases.h"
#include "onnx/weight_roles.h"

namespace burnish::importer {
namespace {

ir::Value tensor_named(const std::string& name, const GraphDef& graph, const Tracer& tracer) {
  for (const NodeDef& node : graph.nodes) {
    for (const Name& output : node.outputs) {
      if (output && output.text == name && tracer.item(output).tensor) return tracer.item(output).tensor;
    }
  }
  constexpr size_t kListed = 6;
  std::vector<std::string> last;
  for (size_t i = graph.nodes.size() - std::min(graph.nodes.size(), kListed); i < graph.nodes.size(); ++i) {
    if (!graph.nodes[i].outputs.empty()) last.push_back(graph.nodes[i].outputs[0].text);
  }
  reject("no output depends on a tensor named '{}'; name a node's result, such as one of {}", name, last);
}

}  // namespace

struct ModelFile::Contents {
  std::string name;
  Message message;
  ModelDef model;  // its graph and functions are in `linked` instead
  LinkedGraph linked;
  uint64_t checksum;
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
    return from(editor.finish(), name());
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

size_t ModelFile::prediction() const {
  const auto found = std::ranges::find_if(outputs(), [](const Port& port) { return is_float(port.dtype); });
  return found == outputs().end() ? 0 : found - outputs().begin();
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
    if (tracing.widen_from > 0) tracer.widen(linked.graph, inputs);
    const Items items = tracer.run(linked.graph, {inputs.begin(), inputs.end()});
    if (!tracing.output.empty()) return {tensor_named(tracing.output, linked.graph, tracer)};
    ir::Values results;
    for (const Item& item : items) {
      if (!item.tensor) reject("the output '{}' is not a tensor", outputs()[results.size()].name);
      results.push_back(item.tensor);
    }
    return results;
  } catch (...) {
    ir::rethrow_at(name());
  }
}

void ModelFile::save(const std::string& path, const Arrays& weights) const {
  const std::vector<WeightInfo>& declared = this->weights();
  if (weights.size() != declared.size()) fail("{} has {} weights, not {}", name(), declared.size(), weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].type() != declared[i].type) {
      reject("the weight '{}' is {}, not {}", declared[i].name, to_string(declared[i].type),
             to_string(weights[i].type()));
    }
  }
  write_model(contents_->message, weights, path);
}

}  // namespace burnish::importer
