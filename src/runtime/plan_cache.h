#pragma once

#include <list>

#include "core/weak_cache.h"
#include "runtime/device_call.h"

namespace burnish::runtime {

/// A plan, and the calls that it is good for.
struct Specialization {
  Types inputs;
  Arrays guarded;
  compile::Plan plan;
  mutable Recordings recordings;
};
using SpecializationPtr = std::shared_ptr<const Specialization>;

/// A function's most recent plans. Threads may share it.
class PlanCache {
 public:
  /// A plan for inputs of these types whose first guards expect `answers`; from `compile`, if there is none.
  /// Meanwhile only the threads that need a new plan for the same types wait.
  SpecializationPtr find_or_add(const Arrays& inputs, const Arrays& answers,
                                const std::function<SpecializationPtr()>& compile);

 private:
  SpecializationPtr find(const Arrays& inputs, const Arrays& answers);

  Mutex mutex_;
  std::list<SpecializationPtr> plans_;  // the most recently used first
  WeakCache<TurnLock> compilations_;    // by the inputs' types
};

}  // namespace burnish::runtime
