#pragma once

#include "burnish/strategy.h"
#include "burnish/tensor.h"

namespace burnish {

namespace detail {
struct VariableState;
struct ScopeState;
}  // namespace detail

/// How the replicas' copies of a variable make one value.
enum class Sync : uint8_t {
  Mirrored,  // they are always equal
  Sum,       // sync-on-read: each replica changes its own, and reading them together adds them
  Mean,      // the same, but averaged
};

/// A named tensor that can be replaced, with a copy on each replica's device. Copies of this handle share it.
class BURNISH_API Variable {
 public:
  /// With the scopes around it, such as "encoder/kernel".
  const std::string& name() const;

  /// In replica mode, this replica's copy. Otherwise the aggregate, which in an MPI job every process must ask for.
  Tensor value() const;

  /// The copies of this process's replicas.
  Tensors copies() const;

  /// The dtype and the shape must stay. In replica mode, a sync-on-read variable changes this replica's copy alone.
  /// Otherwise the replicas meet, and every copy is written: for Sync::Sum, with its share of the value.
  void assign(const Tensor& value) const;

 private:
  friend struct detail::ScopeState;
  explicit Variable(std::shared_ptr<detail::VariableState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::VariableState> state_;
};

/// Makes and holds variables for a strategy's replicas. Copies of a scope, and scopes nested in it, share them.
class BURNISH_API Scope {
 public:
  explicit Scope(const Strategy& strategy = {});

  /// A scope whose variables' names begin with this one's prefix, `name` and "/".
  Scope nested(const std::string& name) const;

  /// A new variable, as if `initial` had been assigned to it. Replicas meet here. The parts of a partitioned variable
  /// are variables named "NAME/part_0", "NAME/part_1" and so on.
  Variable variable(const std::string& name, const Tensor& initial, Sync sync = Sync::Mirrored) const;

  /// Writes the aggregates of the variables in this scope as safetensors, atomically. Replicas meet here.
  void save(const std::string& path) const;

 private:
  friend struct detail::ScopeState;
  std::shared_ptr<detail::ScopeState> state_;
  std::string prefix_;
};

}  // namespace burnish
