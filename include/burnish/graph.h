#pragma once

#include "burnish/tensor.h"

namespace burnish {

/// The operations that some tensors are waiting on, as they are when this is made. It computes nothing.
/// Operations have the names of burnish's primitives, which are for people to read and may change between releases.
class BURNISH_API Graph {
 public:
  struct Node {
    std::string name;       // unique, such as "Add_0"
    std::string operation;  // "Constant" for a tensor that is already computed
    std::string attributes;
    std::vector<size_t> operands;  // positions in `nodes()`, in order
    Tensors results;
  };

  explicit Graph(const Tensors& outputs);

  /// Each node comes after its operands.
  const std::vector<Node>& nodes() const { return nodes_; }

  /// The nodes of the outputs, then their operands, and so on. A node is in every layer at which a path reaches it.
  std::vector<std::vector<size_t>> layers() const;

  /// One line per node.
  std::string to_string() const;

  /// In the DOT language.
  std::string to_graphviz() const;

 private:
  std::vector<Node> nodes_;
  std::vector<size_t> outputs_;
};

}  // namespace burnish
