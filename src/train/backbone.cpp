#include "train/backbone.h"

#include <algorithm>
#include <unordered_set>

#include "core/errors.h"
#include "graph/builder.h"
#include "graph/convolution.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "graph/random.h"
#include "train/arrangement.h"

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

template <class... Ops>
bool holds_any(const ir::Values& outputs) {
  const auto is_one = [](const ir::NodePtr& node) { return ir::is_one_of<Ops...>(node->op()); };
  return std::ranges::any_of(ir::topological_order(outputs), is_one);
}

// The same, with each free length but the batch's made longer.
Types stretched(Types types, const std::vector<importer::Port>& ports) {
  for (size_t i = 0; i < types.size(); ++i) {
    for (size_t axis = 1; axis < types[i].shape.size(); ++axis) {
      if (!ports[i].shape || (*ports[i].shape)[axis] < 0) types[i].shape[axis] *= 2;
    }
  }
  return types;
}

}  // namespace

Backbone::Backbone(Network network, std::vector<size_t> chosen, Types input_types)
    : frozen_(std::move(network)), chosen_(std::move(chosen)), input_types_(std::move(input_types)) {
  for (const size_t position : chosen_) frozen_.weights[position] = {};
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
  for (const size_t position : chosen_) parts.weights.push_back(ir::parameter(frozen_.file->weights()[position].type));
  parts.prediction = frozen_.predict(parts.inputs, static_reader, chosen_, parts.weights);
  const std::vector<ir::NodePtr> nodes = ir::topological_order({parts.prediction});
  const NodeSet sees_data = dependants_of(parts.inputs, nodes);
  const NodeSet in_head = dependants_of(parts.weights, nodes);
  for (const ir::NodePtr& node : nodes) {
    for (const ir::Value& input : node->inputs()) {
      const bool crosses =
          in_head.contains(node) && !in_head.contains(input.node()) && sees_data.contains(input.node());
      if (crosses && std::ranges::find(parts.features, input) == parts.features.end()) parts.features.push_back(input);
    }
  }
  return parts;
}

std::shared_ptr<const Backbone> Backbone::find(const Network& network, const std::vector<size_t>& chosen,
                                               const Arrays& sample) {
  const int64_t rows = sample.empty() || sample[0].rank() == 0 ? 0 : sample[0].shape()[0];
  const auto has_rows = [&](const Type& type) { return type.rank() > 0 && type.shape[0] == rows; };
  const bool is_one_at_a_time = network.fixed_batch() == 1;
  if (network.fixed_batch() > 1 || (rows < 2 && !is_one_at_a_time) || !std::ranges::all_of(types_of(sample), has_rows))
    return nullptr;
  const std::shared_ptr<Backbone> backbone(new Backbone(network, chosen, types_of(sample)));
  bool is_usable = false;
  const auto look = [&](const ir::Values&, ir::Reader& reader) {
    const Cut parts = backbone->cut(backbone->input_types_, reader);
    const Types types = ir::types_of(parts.features);
    is_usable = holds_any<ir::MatMul, ir::Convolution>(parts.features) &&
                !holds_any<ir::RandomUniform>({parts.prediction}) && std::ranges::all_of(types, has_rows);
    const Types longer = stretched(backbone->input_types_, network.file->inputs());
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
  if (!is_usable) return nullptr;
  Backbone exact = *backbone;
  exact.frozen_.target = exact.frozen_.target.unrounded();
  return is_one_at_a_time || samples_are_independent(exact.features(), {}, sample) ? backbone : nullptr;
}

runtime::Function Backbone::features() const {
  const auto body = [backbone = *this](const ir::Values& inputs, ir::Reader& reader) {
    const Cut parts = backbone.cut(ir::types_of(inputs), reader);
    return ir::substitute(parts.features, parts.inputs, inputs);
  };
  return runtime::Function(body, frozen_.target);
}

ir::Value Backbone::head(const ir::Values& weights, const ir::Values& features, ir::Reader& reader) const {
  Cut parts = cut(with_rows(input_types_, features[0].dim(0)), reader);
  if (ir::types_of(parts.features) != ir::types_of(features))
    fail("the backbone's features change with the batch size");
  ir::Values given = weights;
  given.insert(given.end(), features.begin(), features.end());
  parts.weights.insert(parts.weights.end(), parts.features.begin(), parts.features.end());
  return ir::substitute({parts.prediction}, parts.weights, given)[0];
}

}  // namespace burnish::train
