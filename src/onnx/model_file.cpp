#include "onnx/model_file.h"

#include <fmt/ranges.h>

#include "core/errors.h"
#include "core/mapped_file.h"
#include "onnx/link.h"
#include "onnx/message/message.h"
#include "onnx/tracer.h"
#include "onnx/weight_roles.h"

namespace burnish::importer {

struct ModelFile::Contents {
  std::string name;
  Message message;
  ModelDef model;  // its graph and functions are in `linked` instead
  LinkedGraph linked;
};

ModelFile::ModelFile(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
ModelFile::~ModelFile() = default;

ModelFile::Loaded ModelFile::read(std::span<const std::byte> bytes, const std::string& name, bool is_mapped_file) {
  try {
    auto [message, model, weights] = read_model(bytes, is_mapped_file ? std::optional(name) : std::nullopt);
    LinkedGraph linked = link(model);
    model.graph = {};
    model.functions = {};
    assign_roles(linked, weights, model.weights);
    auto contents = std::make_unique<Contents>(name, std::move(message), std::move(model), std::move(linked));
    return {std::shared_ptr<const ModelFile>(new ModelFile(std::move(contents))), std::move(weights)};
  } catch (...) {
    ir::rethrow_at(name);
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
                            const ir::Value& random_key) const {
  require_supported();
  if (weights.size() != this->weights().size()) fail("{} has {} weights", name(), this->weights().size());
  try {
    Tracer tracer(contents_->linked.slots, weights, reader, random_key);
    ir::Values results;
    for (const Item& item : tracer.run(contents_->linked.graph, {inputs.begin(), inputs.end()})) {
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
