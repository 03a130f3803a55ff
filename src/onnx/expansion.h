#pragma once

#include "onnx/description.h"

namespace burnish::importer {

/// Bounds what a graph grows to as its functions are inlined, since a few nested calls can stand for billions of nodes.
class Expansion {
 public:
  /// Counts a copy of a node, but not the nodes of its subgraphs. `depth` is that of the graphs and calls around it.
  void add(const NodeDef& node, int depth);

  /// Counts a copy of an attribute that was passed to a function, with all the nodes of a graph.
  void add(const Attribute& attribute, int depth);

 private:
  void add_bytes(size_t bytes);

  int64_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace burnish::importer
