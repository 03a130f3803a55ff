#pragma once

#include "onnx/description.h"
#include "onnx/item.h"

namespace burnish::importer {

/// One tracing of a linked model: what each slot holds so far.
class Tracer {
 public:
  Tracer(int slots, const ir::Values& weights, ir::Reader& reader)
      : items_(slots), weights_(weights), reader_(&reader) {}

  /// Traces the main graph or a subgraph, which sees the values of the graphs around it.
  Items run(const GraphDef& graph, const Items& arguments);

  const Item& item(const Name& name) const { return items_[name.slot]; }
  Array read(const ir::Value& value) const;

 private:
  void run(const NodeDef& node);

  Items items_;
  const ir::Values& weights_;
  ir::Reader* reader_;
};

}  // namespace burnish::importer
