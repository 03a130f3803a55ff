#pragma once

#include <functional>

#include "graph/node.h"

namespace burnish::ir {

/// Gives code that builds a graph the contents of a value: a shape, say, or a condition.
/// Reading one that depends on the inputs specialises the graph, and adds a guard that is checked on replay.
class Reader {
 public:
  virtual ~Reader() = default;
  virtual Array read(const Value& value) = 0;
};

/// Builds a graph's outputs from its parameters. It must build the same graph whenever it reads the same contents.
using Traceable = std::function<Values(const Values& inputs, Reader& reader)>;

}  // namespace burnish::ir
