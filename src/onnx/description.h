#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "onnx/model_file.h"

// A model as plain data, so that only the files in message/ need protobuf.
namespace burnish::importer {

/// The newest version of the default domain whose operators are known.
constexpr int64_t kNewestOpset = 29;

/// A value's name. Linking gives each value a slot that is unique in the model, whatever scopes its name lives in.
struct Name {
  std::string text;
  int slot = -1;  // stays so for an omitted input, and for an output that nothing reads

  explicit operator bool() const { return slot >= 0; }
};

struct GraphDef;
using GraphPtr = std::shared_ptr<const GraphDef>;

/// Inside a function, stands for the attribute of this name on the calling node.
struct AttributeReference {
  std::string name;
};

struct Attribute {
  std::string name;

  /// std::monostate for a kind of value that no operator here reads.
  std::variant<std::monostate, int64_t, double, std::string, Axes, std::vector<double>, std::vector<std::string>, Array,
               GraphPtr, AttributeReference>
      value;
};

struct Operator;

struct NodeDef {
  std::string name, domain, op, overload;
  int64_t opset = 0;  // of its domain
  std::vector<Name> inputs, outputs;
  std::vector<Attribute> attributes;

  /// Set by linking, unless the operator is unsupported.
  const Operator* known = nullptr;

  /// The PyTorch module that it came from, where the exporter recorded that.
  std::string module;

  /// "Conv", or "com.microsoft.Gelu".
  std::string qualified_op() const { return domain.empty() ? op : domain + "." + op; }

  /// "node 'conv1' (Conv)". A node with no name goes by its first output.
  std::string origin() const;
};

/// True for one of these operators, in any domain.
inline bool is_among(const NodeDef& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

/// What the file says that a stored tensor was before it was exported.
enum class Provenance : uint8_t {
  Unknown,
  Parameter,
  NoParameter,  // a buffer, or a constant of the model's code
  Inline,       // a Constant node, in a file whose weights are initializers
};

/// A graph's name for one of the model's weights.
struct WeightBinding {
  Name name;
  size_t weight;
  Provenance provenance = Provenance::Unknown;
};

struct GraphDef {
  std::vector<Name> inputs, outputs;
  std::vector<WeightBinding> weights;
  std::vector<NodeDef> nodes;
};

struct FunctionDef {
  std::string domain, name, overload;
  std::vector<Attribute> defaults;
  GraphDef body;
};

struct ModelDef {
  int64_t opset = 0;
  GraphDef graph;
  std::vector<FunctionDef> functions;
  std::vector<Port> inputs, outputs;
  std::vector<WeightInfo> weights;
  std::vector<std::string> classes;

  /// What the model holds that cannot be run, such as "input 'x' is a map".
  std::vector<std::string> obstacles;
};

/// The subgraphs among a node's attributes.
std::vector<GraphPtr> subgraphs_of(const NodeDef& node);

/// The DType of a TensorProto.DataType. Rejects an unknown number.
DType dtype_from_onnx(int64_t code);
int onnx_code_of(DType dtype);

}  // namespace burnish::importer
