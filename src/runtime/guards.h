#pragma once

#include <unordered_map>

#include "compile/plan.h"
#include "graph/reference.h"
#include "graph/tracing.h"

namespace burnish::runtime {

/// Thrown by a plan whose guard `position` found other contents than those that it was traced with.
struct GuardFailure : std::exception {
  GuardFailure(size_t position, Array found) : position(position), found(std::move(found)) {}

  size_t position;
  Array found;
};

/// Answers a trace's reads from the inputs of the call that caused it, and makes a guard for each.
class GuardingReader final : public ir::Reader {
 public:
  using Evaluate = std::function<Arrays(const ir::Graph&, const Arrays&)>;

  /// `answers` are those of the first reads, where an earlier plan has already found them.
  GuardingReader(const ir::Values& parameters, const Arrays& inputs, Arrays answers, Evaluate evaluate);

  Array read(const ir::Value& value) override;

  const ir::Values& guards() const { return guards_; }
  Arrays guarded_contents() const { return {answers_.begin(), answers_.begin() + std::ssize(guards_)}; }

 private:
  Array compute(const ir::Value& value);

  Evaluate evaluate_;
  ir::ReferenceEvaluator constants_;
  std::unordered_map<ir::Value, Array> known_, guarded_;
  Arrays answers_;
  ir::Values guards_;
};

}  // namespace burnish::runtime
