#pragma once

#include <mutex>

#include "burnish/variables.h"
#include "core/array.h"
#include "run/strategy.h"

namespace burnish {

struct [[gnu::visibility("hidden")]] detail::VariableState {
  Strategy strategy;
  std::string name;
  Type type;
  Sync sync;
  Arrays copies;  // one for each of this process's replicas, on its device; they are replaced, never changed

  /// The copies that stand for an aggregate.
  Arrays spread(const Array& value) const;
  Array aggregate() const;
};

struct [[gnu::visibility("hidden")]] detail::ScopeState {
  Strategy strategy;
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<VariableState>> variables;

  static const Strategy& strategy_of(const Scope& scope) { return scope.state_->strategy; }
  static Variable handle(std::shared_ptr<VariableState> state) { return Variable(std::move(state)); }

  /// Sorted by name.
  static std::vector<std::shared_ptr<VariableState>> variables_in(const Scope& scope);
};

}  // namespace burnish
