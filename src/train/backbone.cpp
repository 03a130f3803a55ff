#include "train/backbone.h"

#include <algorithm>
#include <unordered_set>

#include "core/errors.h"
#include "graph/builder.h"
#include "graph/convolution.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "model/batch_widening.h"

namespace burnish::train {
namespace {

using NodeSet = std::unordered_set<ir::NodePtr>;

Types with_rows(Types types, int64_t rows) {
  for (Type& type : types) type.shape.at(0) = rows;
  return types;
}

// Those of `nodes` that depend on any of `leaves`.
NodeSet dependants_of(const ir::Values& leaves, const std::vector<ir::NodePtr>& nodes) {
  NodeSet found;
  for (const ir::Value& leaf : leaves) found.insert(leaf.node());
  for (const ir::NodePtr& node : nodes) {
    if (std::ranges::any_of(node->inputs(), [&](const ir::Value& input) { return found.contains(input.node()); }))
      found.insert(node);
  }
  return found;
}

bool holds_layers(const ir::Values& outputs) {
  const auto is_layer = [](const ir::NodePtr& node) { return ir::is_one_of<ir::MatMul, ir::Convolution>(node->op()); };
  return std::ranges::any_of(ir::topological_order(outputs), is_layer);
}

// The same, with each free length but the batch's made longer.
Types stretched(Types types, const std::vector<importer::Port>& ports) {
  for (size_t i = 0; i < types.size(); ++i) {
    for (size_t axis = 1; axis < types[i].shape.size(); ++axis) {
      const bool is_declared = i < ports.size() && ports[i].shape && axis < ports[i].shape->size();
      if (!is_declared || (*ports[i].shape)[axis] < 0) types[i].shape[axis] *= 2;
    }
  }
  return types;
}

}  // namespace

Backbone::Backbone(const Setup& setup, Types input_types)
    : frozen_(setup.network),
      pipeline_(setup.pipeline),
      trainable_(setup.trainable),
      input_types_(std::move(input_types)) {
  for (const size_t position : trainable_) frozen_.parameters[position].value = {};
}

Backbone::Cut Backbone::cut(const Types& input_types, ir::Reader& reader) const {
  struct StaticReader final : ir::Reader {
    explicit StaticReader(ir::Reader& outer) : outer(outer) {}
    Array read(const ir::Value& value) override {
      if (!value.node()->is_static()) reject("the graph depends on the data's values");
      return outer.read(value);
    }
    ir::Reader& outer;
  } static_reader(reader);

  Cut parts{ir::parameters(input_types)};
  for (const size_t position : trainable_)
    parts.weights.push_back(ir::parameter(frozen_.parameters[position].info.type));
  model::Trace model(frozen_, static_reader, trainable_, parts.weights);
  parts.outputs = pipeline_.forward(model, parts.inputs, data::Purpose::Score);
  const std::vector<ir::NodePtr> nodes = ir::topological_order(tasks::values_in(parts.outputs));
  const NodeSet sees_data = dependants_of(parts.inputs, nodes);
  const NodeSet in_head = dependants_of(parts.weights, nodes);
  for (const ir::NodePtr& node : nodes) {
    for (const ir::Value& input : node->inputs()) {
      const bool crosses =
          in_head.contains(node) && !in_head.contains(input.node()) && sees_data.contains(input.node());
      if (crosses && std::ranges::find(parts.features, input) == parts.features.end()) parts.features.push_back(input);
    }
  }
  for (const auto& [name, output] : parts.outputs) {
    if (!in_head.contains(output.node()) && std::ranges::count(parts.features, output) == 0)
      parts.features.push_back(output);
  }
  return parts;
}

std::shared_ptr<const Backbone> Backbone::find(const Setup& setup, const Arrays& sample, bool needs_layers) {
  const model::Network& network = setup.network;
  const int64_t rows = sample.empty() || sample[0].rank() == 0 ? 0 : sample[0].shape()[0];
  const auto has_rows = [&](const Type& type) { return type.rank() > 0 && type.shape[0] == rows; };
  const bool is_one_at_a_time = setup.loader.most_samples == 1;
  if (setup.loader.most_samples > 1 || (rows < 2 && !is_one_at_a_time) ||
      !std::ranges::all_of(types_of(sample), has_rows))
    return nullptr;
  const std::shared_ptr<Backbone> backbone(new Backbone(setup, types_of(sample)));
  bool is_usable = false;
  const auto look = [&](const ir::Values&, ir::Reader& reader) {
    const Cut parts = backbone->cut(backbone->input_types_, reader);
    const Types types = ir::types_of(parts.features);
    is_usable =
        (!needs_layers || holds_layers(parts.features)) && std::ranges::all_of(types, has_rows) &&
        (is_one_at_a_time || model::keeps_samples_apart({parts.inputs, {}, parts.features}, Axes(sample.size(), 0)));
    const Types longer = stretched(backbone->input_types_, network.file().inputs());
    if (is_usable && longer != backbone->input_types_)
      is_usable = ir::types_of(backbone->cut(longer, reader).features) == types;
    if (is_usable) backbone->feature_types_ = with_rows(types, 1);
    return ir::Values{};
  };
  try {
    runtime::Function(look, {.threads = network.target.threads}).arena_bytes({});
  } catch (const InputError&) {
    return nullptr;
  }
  return is_usable ? backbone : nullptr;
}

runtime::Function Backbone::features() const {
  const auto body = [backbone = *this](const ir::Values& inputs, ir::Reader& reader) {
    const Cut parts = backbone.cut(ir::types_of(inputs), reader);
    return ir::substitute(parts.features, parts.inputs, inputs);
  };
  return runtime::Function(body, frozen_.target);
}

tasks::NamedValues Backbone::head(const model::Trace& model, const ir::Values& features) const {
  Cut parts = cut(with_rows(input_types_, features[0].dim(0)), model.reader());
  if (ir::types_of(parts.features) != ir::types_of(features))
    fail("the backbone's features change with the batch size");
  ir::Values given = model.operands();
  given.insert(given.end(), features.begin(), features.end());
  parts.weights.insert(parts.weights.end(), parts.features.begin(), parts.features.end());
  const ir::Values outputs = ir::substitute(tasks::values_in(parts.outputs), parts.weights, given);
  auto next = outputs.begin();
  for (auto& [name, output] : parts.outputs) output = *next++;
  return parts.outputs;
}

}  // namespace burnish::train
