#pragma once

#include <unordered_map>

#include "runtime/function.h"

namespace burnish::runtime {

/// Computes values as they are read, for a graph that is run only once. Little work goes to the reference evaluator,
/// which costs less than compiling it would. For the host alone.
class EagerReader final : public ir::Reader {
 public:
  EagerReader(const ir::Values& parameters, const Arrays& inputs, Target target);

  Array read(const ir::Value& value) override { return read_all({value})[0]; }

  /// The results may share memory with each other, the inputs and the graph's constants.
  Arrays read_all(const ir::Values& values);

 private:
  bool is_worth_compiling(const std::vector<ir::NodePtr>& nodes) const;
  Arrays compile_and_run(const ir::Values& values, const ir::Values& frontier) const;

  Target target_;
  std::unordered_map<ir::NodePtr, Arrays> known_;
};

}  // namespace burnish::runtime
