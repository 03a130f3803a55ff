#pragma once

#include "onnx/message/message.h"

namespace onnx {
class NodeProto;
}

namespace burnish::importer {

/// Changes a copy of a model's message. Values and weights go by name, in the main graph and its subgraphs alike.
class Editor {
 public:
  /// A node of any graph. `proto` is null for one that is still to be added.
  struct Node : NodeDef {
    onnx::NodeProto* proto = nullptr;
    bool is_in_subgraph = false;

    int64_t get_int(std::string_view attribute, int64_t fallback) const;
    const std::string& input(size_t position) const;  // empty if omitted
    const std::string& output() const { return outputs.at(0).text; }
  };

  Editor(const Message& message, const ModelFile& file, const Arrays& weights);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor();

  /// The file as it was before any change.
  const ModelFile& file() const { return file_; }

  // These see every change, but a Node that they have given is a copy, and does not.
  std::vector<Node> nodes() const;
  std::optional<Node> producer_of(const std::string& value) const;
  std::vector<Node> readers_of(const std::string& value) const;

  /// Absent unless the value is a weight.
  Array weight(const std::string& name) const;

  /// Absent unless the value is a weight, or a Constant node's tensor.
  Array constant(const std::string& name) const;

  /// `wanted`, or that with a number if it is taken.
  std::string unused_name(const std::string& wanted);

  /// Adds an initializer to the main graph, or gives a weight other contents of any shape.
  void set_weight(const std::string& name, const Array& value);

  /// Adds an initializer under an unused name, and gives that.
  std::string add_weight(const std::string& wanted_name, const Array& value);

  /// Adds a node of the default domain after another, in that one's graph. With none it goes last in the main graph.
  Node add_node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output,
                const Node* after = nullptr, const std::vector<Attribute>& attributes = {});

  /// The same before another node. `op` may be "com.microsoft.NAME".
  Node add_node_before(const Node& next, const std::string& op, const std::vector<std::string>& inputs,
                       const std::string& output, const std::vector<Attribute>& attributes = {});

  /// Gives a node the name and the notes of the one that it replaces.
  void take_name(const Node& node, const Node& replaced);

  void set_input(const Node& node, size_t position, const std::string& value);
  void set_output(const Node& node, const std::string& value);
  void set_attribute(const Node& node, const Attribute& attribute);
  void remove(const Node& node);

  /// Makes these the model's outputs. One that it has already keeps its type, and takes only the lengths.
  void set_outputs(const std::vector<Port>& ports);

  /// Drops what the file records of a value's shape.
  void forget_shape(const std::string& value);

  /// Drops the nodes and weights that were read before these changes, and no longer are.
  void remove_orphans();

  /// The changed model. The editor may not be used afterwards.
  ParsedModel finish();

 private:
  class Graphs;
  const ModelFile& file_;
  std::unique_ptr<Graphs> graphs_;
};

}  // namespace burnish::importer
