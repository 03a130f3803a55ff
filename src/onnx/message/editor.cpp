#include "onnx/message/editor.h"

#include <onnx/onnx_pb.h>

#include <set>
#include <utility>

#include "core/errors.h"
#include "onnx/message/tensors.h"
#include "onnx/unique_names.h"

namespace burnish::importer {
namespace {

using onnx::GraphProto;
using onnx::NodeProto;

template <class Field, class Test>
void erase_where(Field& field, Test test) {
  for (int i = field.size() - 1; i >= 0; --i) {
    if (test(field.Get(i))) field.DeleteSubrange(i, 1);
  }
}

void collect_graphs(GraphProto& graph, std::vector<GraphProto*>& graphs) {
  graphs.push_back(&graph);
  for (NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) collect_graphs(*attribute.mutable_g(), graphs);
    }
  }
}

void declare(onnx::ValueInfoProto& info, const Port& port) {
  if (info.has_type() && !info.type().has_tensor_type()) return;
  info.set_name(port.name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(onnx_code_of(port.dtype));
  if (!port.shape) return;
  tensor.mutable_shape()->clear_dim();
  for (size_t axis = 0; axis < port.shape->size(); ++axis) {
    auto& length = *tensor.mutable_shape()->add_dim();
    if ((*port.shape)[axis] >= 0) {
      length.set_dim_value((*port.shape)[axis]);
    } else if (axis < port.axis_names.size() && !port.axis_names[axis].empty()) {
      length.set_dim_param(port.axis_names[axis]);
    }
  }
}

// Any other kind of value leaves just the name, which an operator that reads the attribute refuses.
void write_attribute(const Attribute& attribute, onnx::AttributeProto& proto) {
  proto.set_name(attribute.name);
  if (const auto* number = std::get_if<int64_t>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*number);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* real = std::get_if<double>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(static_cast<float>(*real));
  } else if (const auto* numbers = std::get_if<Axes>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Assign(numbers->begin(), numbers->end());
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::STRINGS);
    proto.mutable_strings()->Assign(texts->begin(), texts->end());
  } else if (const auto* reals = std::get_if<std::vector<double>>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::FLOATS);
    for (const double element : *reals) proto.add_floats(static_cast<float>(element));
  }
}

bool has_name(const google::protobuf::RepeatedPtrField<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

class Editor::Graphs {
 public:
  Graphs(const Message& message, const Arrays& arrays) : model(std::make_shared<onnx::ModelProto>(*message.proto)) {
    collect_graphs(main(), all);
    const std::vector<StoredWeight> stored = stored_weights(main());
    for (size_t i = 0; i < stored.size(); ++i) {
      contents[stored[i].tensor] = {arrays[i], message.external[i]};
      // Sibling subgraphs may use one name for different tensors, which then cannot be told apart.
      if (!tensors.emplace(stored[i].name, stored[i].tensor).second) tensors[stored[i].name] = nullptr;
    }
    was_read = names_read();
    for (const std::string& name : was_read) names.reserve(name);
    for (const GraphProto* graph : all) {
      for (const auto& input : graph->input()) names.reserve(input.name());
      for (const auto& tensor : graph->initializer()) names.reserve(tensor.name());
      for (const NodeProto& node : graph->node()) {
        for (const std::string& output : node.output()) names.reserve(output);
      }
    }
  }

  GraphProto& main() const { return *model->mutable_graph(); }

  std::set<std::string> names_read() const {
    std::set<std::string> read;
    for (const GraphProto* graph : all) {
      for (const auto& output : graph->output()) read.insert(output.name());
      for (const NodeProto& node : graph->node()) read.insert(node.input().begin(), node.input().end());
    }
    return read;
  }

  Node describe(NodeProto& proto, const GraphProto* graph) const {
    Node node{{.name = proto.name(), .domain = proto.domain(), .op = proto.op_type()}, &proto, graph != &main()};
    for (const std::string& input : proto.input()) node.inputs.push_back({input});
    for (const std::string& output : proto.output()) node.outputs.push_back({output});
    for (const auto& attribute : proto.attribute()) node.attributes.push_back(plain_attribute(attribute));
    return node;
  }

  template <class Test>
  std::vector<Node> nodes_where(Test test) const {
    std::vector<Node> nodes;
    for (GraphProto* graph : all) {
      for (NodeProto& node : *graph->mutable_node()) {
        if (node.output_size() > 0 && test(node)) nodes.push_back(describe(node, graph));
      }
    }
    return nodes;
  }

  std::pair<GraphProto*, int> place_of(const Node& node) const {
    for (GraphProto* graph : all) {
      for (int i = 0; i < graph->node_size(); ++i) {
        if (&graph->node(i) == node.proto) return {graph, i};
      }
    }
    fail("{} is no longer in the model", node.origin());
  }

  void find_graphs_again() {
    all.clear();
    collect_graphs(main(), all);
  }

  std::shared_ptr<onnx::ModelProto> model;
  std::vector<GraphProto*> all;
  KnownWeights contents;
  std::map<std::string, onnx::TensorProto*> tensors;
  std::set<std::string> was_read;
  UniqueNames names{"_"};
};

int64_t Editor::Node::get_int(std::string_view attribute, int64_t fallback) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  const int64_t* number = found == attributes.end() ? nullptr : std::get_if<int64_t>(&found->value);
  return number != nullptr ? *number : fallback;
}

const std::string& Editor::Node::input(size_t position) const {
  static const std::string kOmitted;
  return position < inputs.size() ? inputs[position].text : kOmitted;
}

Editor::Editor(const Message& message, const ModelFile& file, const Arrays& weights)
    : file_(file), graphs_(std::make_unique<Graphs>(message, weights)) {}

Editor::~Editor() = default;

std::vector<Editor::Node> Editor::nodes() const {
  return graphs_->nodes_where([](const NodeProto&) { return true; });
}

std::optional<Editor::Node> Editor::producer_of(const std::string& value) const {
  const auto found = graphs_->nodes_where([&](const NodeProto& node) { return has_name(node.output(), value); });
  return found.size() == 1 && !value.empty() ? std::optional(found[0]) : std::nullopt;
}

std::vector<Editor::Node> Editor::readers_of(const std::string& value) const {
  return graphs_->nodes_where([&](const NodeProto& node) { return has_name(node.input(), value); });
}

Array Editor::weight(const std::string& name) const {
  const auto found = graphs_->tensors.find(name);
  return found == graphs_->tensors.end() || found->second == nullptr ? Array() : graphs_->contents[found->second].value;
}

Array Editor::constant(const std::string& name) const {
  if (Array stored = weight(name)) return stored;
  const auto node = producer_of(name);
  if (!node || node->op != "Constant" || node->proto->attribute_size() != 1) return {};
  const onnx::AttributeProto& attribute = node->proto->attribute(0);
  if (attribute.ints_size() > 0) {
    return Array::of({attribute.ints_size()}, Axes(attribute.ints().begin(), attribute.ints().end()));
  }
  ExternalData none(std::nullopt);
  return attribute.has_t() && !graphs_->tensors.contains(name) ? read_tensor(attribute.t(), none) : Array();
}

std::string Editor::unused_name(const std::string& wanted) { return graphs_->names.take(wanted); }

void Editor::set_weight(const std::string& name, const Array& value) {
  constexpr int64_t kFirstWithPlainInitializers = 4;
  onnx::TensorProto*& tensor = graphs_->tensors[name];
  if (tensor == nullptr) {
    tensor = graphs_->main().add_initializer();
    tensor->set_name(name);
    graphs_->contents[tensor] = {};
    if (graphs_->model->ir_version() < kFirstWithPlainInitializers) graphs_->main().add_input()->set_name(name);
  }
  tensor->set_data_type(onnx_code_of(value.dtype()));
  tensor->mutable_dims()->Assign(value.shape().begin(), value.shape().end());
  graphs_->contents[tensor].value = value;
  forget_shape(name);
  for (onnx::ValueInfoProto& input : *graphs_->main().mutable_input()) {
    if (input.name() == name) declare(input, {name, value.dtype(), value.shape()});
  }
}

std::string Editor::add_weight(const std::string& wanted_name, const Array& value) {
  std::string name = unused_name(wanted_name);
  set_weight(name, value);
  return name;
}

Editor::Node Editor::add_node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output,
                              const Node* after, const std::vector<Attribute>& attributes) {
  const auto [graph, last] =
      after != nullptr ? graphs_->place_of(*after) : std::pair(&graphs_->main(), graphs_->main().node_size() - 1);
  NodeProto& node = *graph->add_node();
  for (int i = graph->node_size() - 1; i > last + 1; --i) graph->mutable_node()->SwapElements(i, i - 1);
  node.set_op_type(op);
  node.set_name(unused_name(output + "/" + op));
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  for (const Attribute& attribute : attributes) write_attribute(attribute, *node.add_attribute());

  // A classical model may use no operator of the default domain.
  constexpr int64_t kUsualOpset = 13;
  const auto is_default = [](const auto& entry) { return entry.domain().empty() || entry.domain() == "ai.onnx"; };
  if (std::ranges::none_of(graphs_->model->opset_import(), is_default)) {
    graphs_->model->add_opset_import()->set_version(kUsualOpset);
  }
  return graphs_->describe(node, graph);
}

Editor::Node Editor::add_node_before(const Node& next, const std::string& op, const std::vector<std::string>& inputs,
                                     const std::string& output, const std::vector<Attribute>& attributes) {
  const size_t dot = op.rfind('.');
  Node node = add_node(op.substr(dot + 1), inputs, output, &next, attributes);
  const auto [graph, position] = graphs_->place_of(next);
  graph->mutable_node()->SwapElements(position, position + 1);
  if (dot == std::string::npos) return node;
  const std::string domain = op.substr(0, dot);
  node.proto->set_domain(domain);
  if (std::ranges::count(graphs_->model->opset_import(), domain, &onnx::OperatorSetIdProto::domain) == 0) {
    onnx::OperatorSetIdProto& entry = *graphs_->model->add_opset_import();
    entry.set_domain(domain);
    entry.set_version(1);
  }
  return graphs_->describe(*node.proto, graph);
}

void Editor::take_name(const Node& node, const Node& replaced) {
  if (!replaced.name.empty()) node.proto->set_name(replaced.name);
  *node.proto->mutable_metadata_props() = replaced.proto->metadata_props();
}

void Editor::set_input(const Node& node, size_t position, const std::string& value) {
  NodeProto& proto = *node.proto;
  while (std::cmp_less_equal(proto.input_size(), position)) proto.add_input();
  proto.set_input(static_cast<int>(position), value);
}

void Editor::set_output(const Node& node, const std::string& value) { node.proto->set_output(0, value); }

void Editor::set_attribute(const Node& node, const Attribute& attribute) {
  erase_where(*node.proto->mutable_attribute(), [&](const auto& old) { return old.name() == attribute.name; });
  write_attribute(attribute, *node.proto->add_attribute());
}

void Editor::remove(const Node& node) {
  const auto [graph, position] = graphs_->place_of(node);
  graph->mutable_node()->DeleteSubrange(position, 1);
  graphs_->find_graphs_again();
}

void Editor::set_outputs(const std::vector<Port>& ports) {
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> old;
  old.Swap(graphs_->main().mutable_output());
  for (const Port& port : ports) {
    onnx::ValueInfoProto& output = *graphs_->main().add_output();
    const auto known = std::ranges::find_if(old, [&](const auto& info) { return info.name() == port.name; });
    if (known != old.end()) output = *known;
    declare(output, port);
  }
}

void Editor::forget_shape(const std::string& value) {
  for (GraphProto* graph : graphs_->all) {
    erase_where(*graph->mutable_value_info(), [&](const auto& info) { return info.name() == value; });
  }
}

void Editor::remove_orphans() {
  for (bool changed = true; changed;) {
    changed = false;
    const std::set<std::string> read = graphs_->names_read();
    const auto is_unread = [&](const std::string& name) { return name.empty() || !read.contains(name); };
    const auto is_orphan = [&](const std::string& name) {
      return !read.contains(name) && graphs_->was_read.contains(name);
    };
    for (const Node& node : graphs_->nodes_where([&](const NodeProto& proto) {
           return std::ranges::all_of(proto.output(), is_unread) && std::ranges::any_of(proto.output(), is_orphan);
         })) {
      const size_t graphs = graphs_->all.size();
      remove(node);
      forget_shape(node.output());
      graphs_->tensors.erase(node.output());
      changed = true;
      if (graphs_->all.size() != graphs) break;  // the other nodes may have been inside this one
    }
    for (GraphProto* graph : graphs_->all) {
      erase_where(*graph->mutable_initializer(), [&](const onnx::TensorProto& tensor) {
        if (!is_orphan(tensor.name())) return false;
        erase_where(*graph->mutable_input(), [&](const auto& input) { return input.name() == tensor.name(); });
        forget_shape(tensor.name());
        graphs_->tensors.erase(tensor.name());
        return true;
      });
    }
  }
}

ParsedModel Editor::finish() {
  ParsedModel parsed = read_edited_model(graphs_->model, graphs_->contents, file_.name());
  parsed.model.classes = file_.classes();  // they may have lain in a weight's data
  return parsed;
}

}  // namespace burnish::importer
