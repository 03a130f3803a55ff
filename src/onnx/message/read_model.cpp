#include <onnx/onnx_pb.h>
#include <sys/mman.h>
#include <unistd.h>

#include <set>
#include <unordered_map>

#include "core/claims.h"
#include "core/errors.h"
#include "core/mapped_file.h"
#include "onnx/message/attribute_weights.h"
#include "onnx/message/metadata.h"
#include "onnx/message/provenance.h"
#include "onnx/message/tensors.h"
#include "onnx/message/wire.h"
#include "onnx/sparse_tensors.h"
#include "onnx/unique_names.h"

namespace burnish::importer {
namespace {

using Opsets = std::map<std::string, int64_t>;

std::string domain_of(const std::string& declared) { return declared == "ai.onnx" ? "" : declared; }

template <class Imports>
Opsets opsets_in(const Imports& imports, Opsets opsets = {}) {
  for (const auto& entry : imports) opsets[domain_of(entry.domain())] = entry.version();
  return opsets;
}

template <class Strings>
std::vector<Name> names_in(const Strings& strings) {
  std::vector<Name> names;
  for (const std::string& text : strings) names.push_back({text});
  return names;
}

// PyTorch lists the modules around a node, and then the node itself: "['', 'encoder', 'encoder.fc', 'linear']".
std::string module_of(const onnx::NodeProto& node) {
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() != "pkg.torch.onnx.name_scopes") continue;
    const std::string& list = entry.value();
    const size_t end = list.rfind("', '");
    const size_t begin = end == std::string::npos || end == 0 ? std::string::npos : list.rfind('\'', end - 1);
    if (begin != std::string::npos) return list.substr(begin + 1, end - begin - 1);
  }
  return {};
}

bool holds_strings(const onnx::ValueInfoProto& value) {
  return value.type().tensor_type().elem_type() == onnx::TensorProto::STRING;
}

void describe_port(const onnx::TypeProto& type, Port& port) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return;
  if (!type.has_tensor_type()) reject("a model's own inputs and outputs must be tensors");
  const auto& tensor = type.tensor_type();
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) port.dtype = dtype_from_onnx(tensor.elem_type());
  if (!tensor.has_shape()) return;
  require_few_axes(tensor.shape().dim_size());
  port.shape.emplace();
  for (const auto& axis : tensor.shape().dim()) {
    port.shape->push_back(axis.has_dim_value() && axis.dim_value() >= 0 ? axis.dim_value() : -1);
    port.axis_names.push_back(axis.dim_param());
  }
}

class ModelReader {
 public:
  ModelReader(std::span<const std::byte> bytes, const std::optional<std::string>& path)
      : bytes_(bytes), is_mapped_(path.has_value()), external_(path) {}

  ModelReader(const KnownWeights& weights, const std::string& path)
      : is_mapped_(false), external_(path), holds_ranges_(false), known_(&weights) {}

  ParsedModel read() && {
    const auto proto = std::make_shared<onnx::ModelProto>();
    if (!proto->ParseFromString(without_raw_data(bytes_)) || !proto->has_graph() || proto->ir_version() <= 0) {
      reject("this is not an ONNX model{}; export or copy it again", bytes_.empty() ? " (it is empty)" : "");
    }
    if (proto->opset_import().empty()) reject("it names no operator set, so it may be cut short; copy it again");
    lift_attribute_weights(*proto->mutable_graph());
    return std::move(*this).read(proto);
  }

  ParsedModel read(const std::shared_ptr<onnx::ModelProto>& proto) && {
    result_.model.classes = classifier_labels(*proto);
    const Opsets model_opsets = opsets_in(proto->opset_import());
    opsets_ = model_opsets;
    ModelDef& model = result_.model;
    model.opset = opsets_.contains("") ? opsets_[""] : 0;
    take_weights(*proto->mutable_graph());
    model.graph = read_graph(*proto->mutable_graph());
    auto provenance = provenance_in(proto->graph());
    for (WeightBinding& weight : model.graph.weights) weight.provenance = provenance[weight.name.text];
    read_ports(proto->graph());

    holds_ranges_ = false;
    for (onnx::FunctionProto& function : *proto->mutable_functions()) {
      opsets_ = opsets_in(function.opset_import(), model_opsets);
      model.functions.push_back(read_function(function));
    }
    result_.message.proto = proto;
    result_.message.side_files = external_.paths();
    return std::move(result_);
  }

 private:
  Array read_data(const onnx::TensorProto& tensor) {
    if (!holds_ranges_ || !tensor.has_raw_data()) return read_tensor(tensor, external_);
    ByteRange range{};
    std::memcpy(&range, tensor.raw_data().data(), sizeof range);
    Array array = read_tensor(tensor, bytes_.subspan(range.offset, range.size), external_);
    if (const size_t page = getpagesize();
        is_mapped_ && bytes_.size() > kLargestResidentBytes && range.size >= 16 * page) {
      madvise(const_cast<std::byte*>(bytes_.data()) + range.offset / page * page, range.size, MADV_DONTNEED);
    }
    return array;
  }

  // A sparse constant is held dense, and its shape alone says how large that is.
  Array spread(const onnx::SparseTensorProto& tensor) {
    constexpr size_t kMostBytes = size_t{1} << 30;
    const Type type = dense_type_of(tensor);
    spread_bytes_ += type.bytes();
    if (spread_bytes_ > kMostBytes) {
      reject("with this {}, its sparse constants take more than 1 GiB when dense; make them sparse initializers",
             to_string(type));
    }
    return read_dense(tensor, external_);
  }

  void take_weights(onnx::GraphProto& graph) {
    UniqueNames names("#");
    for (const auto& [tensor, name] : stored_weights(graph)) {
      try {
        result_.weights.push_back(known_ != nullptr ? known_->at(tensor).value : read_data(*tensor));
      } catch (...) {
        ir::rethrow_at(fmt::format("tensor '{}'", name));
      }
      // Sibling subgraphs may use one name for different tensors.
      const std::string unique = names.take(name);
      weight_numbers_[tensor] = result_.model.weights.size();
      result_.model.weights.push_back({unique, result_.weights.back().type()});
      result_.message.external.push_back(known_ != nullptr ? known_->at(tensor).is_external
                                                           : tensor->data_location() == onnx::TensorProto::EXTERNAL);
      clear_data(*tensor);
    }
  }

  Attribute read_attribute(onnx::AttributeProto& attribute) {
    const std::string& name = attribute.name();
    if (!attribute.ref_attr_name().empty()) return {name, AttributeReference{attribute.ref_attr_name()}};
    if (attribute.has_g()) return {name, std::make_shared<const GraphDef>(read_graph(*attribute.mutable_g()))};
    if (attribute.has_sparse_tensor()) return {name, spread(attribute.sparse_tensor())};
    if (attribute.has_t()) {
      Array array = read_data(attribute.t());
      if (array.dtype() != DType::String) store_inline(array, *attribute.mutable_t());
      return {name, std::move(array)};
    }
    return plain_attribute(attribute);
  }

  NodeDef read_node(onnx::NodeProto& proto) {
    NodeDef node{.name = proto.name(),
                 .domain = domain_of(proto.domain()),
                 .op = proto.op_type(),
                 .overload = proto.overload(),
                 .inputs = names_in(proto.input()),
                 .outputs = names_in(proto.output()),
                 .module = module_of(proto)};
    if (const auto found = opsets_.find(node.domain); found != opsets_.end()) node.opset = found->second;
    try {
      for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
        node.attributes.push_back(read_attribute(attribute));
      }
    } catch (...) {
      ir::rethrow_at(node.origin());
    }
    return node;
  }

  GraphDef read_graph(onnx::GraphProto& proto) {
    GraphDef graph;
    std::set<std::string> stored;
    for (const onnx::TensorProto& tensor : proto.initializer()) {
      stored.insert(tensor.name());
      if (const auto weight = weight_numbers_.find(&tensor); weight != weight_numbers_.end()) {
        graph.weights.push_back({{tensor.name()}, weight->second});
      } else {
        graph.nodes.push_back(constant_node(tensor.name(), read_data(tensor)));
      }
    }
    for (onnx::SparseTensorProto& tensor : *proto.mutable_sparse_initializer()) {
      stored.insert(tensor.values().name());
      read_sparse(tensor, graph);
    }
    // Old exporters list the weights among the inputs.
    for (const onnx::ValueInfoProto& input : proto.input()) {
      if (!stored.contains(input.name())) graph.inputs.push_back({input.name()});
    }
    for (const onnx::ValueInfoProto& output : proto.output()) graph.outputs.push_back({output.name()});
    for (onnx::NodeProto& node : *proto.mutable_node()) {
      const auto weight = weight_numbers_.find(node.attribute_size() == 1 ? &node.attribute(0).t() : nullptr);
      if (weight != weight_numbers_.end()) {
        graph.weights.push_back({{node.output(0)}, weight->second});
      } else {
        graph.nodes.push_back(read_node(node));
      }
    }
    return graph;
  }

  void read_sparse(onnx::SparseTensorProto& tensor, GraphDef& graph) {
    const std::string& name = tensor.values().name();
    try {
      const auto weight = weight_numbers_.find(&tensor.values());
      if (weight == weight_numbers_.end()) return graph.nodes.push_back(constant_node(name, spread(tensor)));
      const Array indices = read_tensor(tensor.indices(), external_);
      if (tensor.indices().data_location() == onnx::TensorProto::EXTERNAL) {
        clear_data(*tensor.mutable_indices());  // the side file may not be there for the saved model
        store_inline(indices, *tensor.mutable_indices());
      }
      const Shape shape = dense_type_of(tensor).shape;
      add_sparse_weight(graph, name, weight->second, result_.weights[weight->second].shape(), shape, indices);
    } catch (...) {
      ir::rethrow_at(fmt::format("sparse tensor '{}'", name));
    }
  }

  static NodeDef constant_node(const std::string& name, const Array& value) {
    return {.op = "Constant", .opset = 1, .outputs = {{name}}, .attributes = {{"value", value}}};
  }

  FunctionDef read_function(onnx::FunctionProto& proto) {
    FunctionDef function{domain_of(proto.domain()), proto.name(), proto.overload()};
    for (auto& attribute : *proto.mutable_attribute_proto()) function.defaults.push_back(read_attribute(attribute));
    function.body.inputs = names_in(proto.input());
    function.body.outputs = names_in(proto.output());
    for (onnx::NodeProto& node : *proto.mutable_node()) function.body.nodes.push_back(read_node(node));
    return function;
  }

  Port read_port(const onnx::ValueInfoProto& declared) {
    Port port{declared.name()};
    try {
      describe_port(declared.type(), port);
    } catch (const InputError& error) {
      result_.model.obstacles.push_back(fmt::format("'{}': {}", port.name, error.what()));
    }
    return port;
  }

  void read_ports(const onnx::GraphProto& graph) {
    ModelDef& model = result_.model;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      const size_t next = model.inputs.size();
      if (next < model.graph.inputs.size() && model.graph.inputs[next].text == input.name()) {
        model.inputs.push_back(read_port(input));
      }
    }
    // A classifier's label as a string is left out, and so is what only it needs: the scores say the same.
    const bool has_scores = !model.classes.empty() && !std::ranges::all_of(graph.output(), holds_strings);
    model.graph.outputs.clear();
    for (const onnx::ValueInfoProto& output : graph.output()) {
      if (has_scores && holds_strings(output)) continue;
      const bool is_zipped = output.type().sequence_type().elem_type().has_map_type();
      model.graph.outputs.push_back({output.name()});
      model.outputs.push_back(is_zipped ? Port{output.name(), DType::Float32, Shape{-1, -1}} : read_port(output));
    }
    if (model.outputs.empty()) reject("its graph has no outputs; export it again");
  }

  std::span<const std::byte> bytes_;
  bool is_mapped_;
  ExternalData external_;
  bool holds_ranges_ = true;  // see without_raw_data
  const KnownWeights* known_ = nullptr;
  size_t spread_bytes_ = 0;
  Opsets opsets_;
  std::unordered_map<const onnx::TensorProto*, size_t> weight_numbers_;
  ParsedModel result_;
};

}  // namespace

Attribute plain_attribute(const onnx::AttributeProto& attribute) {
  using Proto = onnx::AttributeProto;
  const std::string& name = attribute.name();
  switch (attribute.type()) {
    case Proto::INT:
      return {name, int64_t{attribute.i()}};
    case Proto::FLOAT:
      return {name, double{attribute.f()}};
    case Proto::STRING:
      return {name, attribute.s()};
    case Proto::INTS:
      return {name, Axes(attribute.ints().begin(), attribute.ints().end())};
    case Proto::FLOATS:
      return {name, std::vector<double>(attribute.floats().begin(), attribute.floats().end())};
    case Proto::STRINGS:
      return {name, std::vector<std::string>(attribute.strings().begin(), attribute.strings().end())};
    default:
      return {name};
  }
}

ParsedModel read_edited_model(const std::shared_ptr<onnx::ModelProto>& proto, const KnownWeights& weights,
                              const std::string& path) {
  return ModelReader(weights, path).read(proto);
}

ParsedModel read_model(std::span<const std::byte> bytes, const std::optional<std::string>& path) {
  return ModelReader(bytes, path).read();
}

}  // namespace burnish::importer
