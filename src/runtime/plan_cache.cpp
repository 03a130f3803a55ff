#include "runtime/plan_cache.h"

#include <algorithm>

namespace burnish::runtime {

SpecializationPtr PlanCache::find(const Arrays& inputs, const Arrays& answers) {
  const auto may_serve = [&](const SpecializationPtr& plan) {
    return std::ranges::equal(plan->inputs, inputs, {}, {}, &Array::type) && answers.size() <= plan->guarded.size() &&
           std::equal(answers.begin(), answers.end(), plan->guarded.begin(), std::mem_fn(&Array::identical));
  };
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(plans_, may_serve);
  if (found == plans_.end()) return nullptr;
  plans_.splice(plans_.begin(), plans_, found);
  return plans_.front();
}

SpecializationPtr PlanCache::find_or_add(const Arrays& inputs, const Arrays& answers,
                                         const std::function<SpecializationPtr()>& compile) {
  // Enough for every length of a padded text batch. Plans share their weights and arenas, so each is small.
  constexpr size_t kKeptPlans = 160;
  if (SpecializationPtr known = find(inputs, answers)) return known;
  std::string types;
  for (const Array& input : inputs) types += to_string(input.type());
  const std::shared_ptr<TurnLock> compilation = compilations_.add(types, std::make_shared<TurnLock>());
  const std::scoped_lock turn(*compilation);
  if (SpecializationPtr known = find(inputs, answers)) return known;
  SpecializationPtr made = compile();
  SpecializationPtr evicted;  // it may hold a user's arrays, so it dies after the lock is released
  const std::scoped_lock lock(mutex_);
  plans_.push_front(made);
  if (plans_.size() > kKeptPlans) {
    evicted = std::move(plans_.back());
    plans_.pop_back();
  }
  return made;
}

}  // namespace burnish::runtime
