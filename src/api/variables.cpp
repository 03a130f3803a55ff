#include "api/access.h"
#include "api/variable_state.h"
#include "checkpoint/safetensors.h"
#include "core/errors.h"
#include "runtime/transfer.h"

namespace burnish {
namespace {

using detail::ScopeState;
using detail::StrategyState;
using detail::VariableState;

// The replica that this thread is, as a position among a variable's copies.
std::optional<size_t> own_copy(const VariableState& variable) {
  const run::Replica* replica = run::current_replica();
  if (replica == nullptr) return std::nullopt;
  if (replica->strategy != &StrategyState::of(variable.strategy)) {
    reject("the variable '{}' belongs to another strategy than the one that is running; use that one", variable.name);
  }
  return replica->strategy->position_of(*replica->group);
}

Array placed(const Array& value, const Strategy& strategy, size_t position) {
  const std::string& device = StrategyState::of(strategy).devices[position];
  return device.empty() ? value : runtime::to_device(value, runtime::device_of({device}));
}

// In an MPI job, process 0's.
Array first_value(const VariableState& variable, const Array& own) {
  distributed::Group* processes = StrategyState::of(variable.strategy).processes;
  if (processes == nullptr) return own;
  require_same(*processes, variable.name + to_string(own.type()), "a variable's name or type");
  Array value = own.copy();
  processes->broadcast(value.data(), value.bytes());
  return value;
}

// Whole numbers add up exactly, as the first replicas take what is left over.
Array share_of(const Array& total, int replica, int replicas) {
  Array share = Array::uninitialized(total.type());
  with_wide_type(total.dtype(), [&]<class Wide>(Wide) {
    for (int64_t i = 0; i < total.size(); ++i) {
      const Wide value = total.get<Wide>(i);
      const Wide quotient = value / static_cast<Wide>(replicas);
      if constexpr (std::is_integral_v<Wide>) {
        const auto left = static_cast<int64_t>(value - quotient * replicas);
        share.set(i, static_cast<Wide>(quotient + (replica < left ? 1 : replica < -left ? -1 : 0)));
      } else {
        share.set(i, quotient);
      }
    }
  });
  return share;
}

// The mean of equal copies is exactly each of them, which adding and dividing would not always give.
Array combined(const Arrays& copies, Sync sync) {
  Array result = Array::uninitialized(copies[0].type());
  with_wide_type(result.dtype(), [&]<class Wide>(Wide) {
    for (int64_t i = 0; i < result.size(); ++i) {
      const Wide first = copies[0].get<Wide>(i);
      Wide total{};
      bool are_equal = true;
      for (const Array& copy : copies) {
        total += copy.get<Wide>(i);
        are_equal = are_equal && copy.get<Wide>(i) == first;
      }
      result.set(i, sync == Sync::Sum ? total : are_equal ? first : total / static_cast<Wide>(copies.size()));
    }
  });
  return result;
}

}  // namespace

Arrays VariableState::spread(const Array& value) const {
  Arrays result(StrategyState::of(strategy).devices.size());
  for (int i = 0; i < std::ssize(result); ++i) {
    result[i] =
        placed(sync == Sync::Sum ? share_of(value, strategy.rank() + i, strategy.replicas()) : value, strategy, i);
  }
  return result;
}

Array VariableState::aggregate() const {
  if (sync == Sync::Mirrored) return runtime::to_host(copies[0]);
  Arrays all;
  for (const Array& copy : copies) all.push_back(runtime::to_host(copy));
  if (distributed::Group* processes = StrategyState::of(strategy).processes) {
    const Array rows = Array::uninitialized({type.dtype, {processes->size(), type.size()}});
    processes->all_gather(all[0].data(), rows.data(), type.bytes());
    all.resize(processes->size());
    for (int rank = 0; rank < processes->size(); ++rank) all[rank] = rows.rows(rank, 1).reshaped(type.shape);
  }
  return combined(all, sync);
}

const std::string& Variable::name() const { return state_->name; }

Tensor Variable::value() const {
  const auto own = own_copy(*state_);
  return api::tensor_of(own ? runtime::to_host(state_->copies[*own]) : state_->aggregate());
}

Tensors Variable::copies() const {
  return run::once("Variable::copies", [&] {
    Tensors tensors;
    for (const Array& copy : state_->copies) tensors.push_back(api::tensor_of(runtime::to_host(copy)));
    return tensors;
  });
}

void Variable::assign(const Tensor& value) const {
  if (const Type given{value.dtype(), value.shape()}; given != state_->type) {
    reject("the variable '{}' is {}, so it cannot be given {}", name(), to_string(state_->type), to_string(given));
  }
  if (const auto own = own_copy(*state_); own && state_->sync != Sync::Mirrored) {
    state_->copies[*own] = placed(api::array_of(value), state_->strategy, *own);
    return;
  }
  run::once_for_all("Variable::assign " + name(), [&] {
    state_->copies = state_->spread(first_value(*state_, api::array_of(value)));
    return std::any();
  });
}

Scope::Scope(const Strategy& strategy) : state_(std::make_shared<ScopeState>(strategy)) {}

Scope Scope::nested(const std::string& name) const {
  if (name.empty() || name.ends_with('/')) reject("'{}' is no name for a scope; give one with no '/' at its end", name);
  Scope inner = *this;
  inner.prefix_ += name + "/";
  return inner;
}

Variable Scope::variable(const std::string& name, const Tensor& initial, Sync sync) const {
  const auto state =
      std::make_shared<VariableState>(state_->strategy, prefix_ + name, Type{initial.dtype(), initial.shape()}, sync);
  own_copy(*state);
  return run::once("Scope::variable", [&] {
    if (name.empty() || name.ends_with('/'))
      reject("'{}' is no name for a variable; give one with no '/' at its end", name);
    if (sync != Sync::Mirrored && initial.dtype() == DType::Bool) {
      reject("the variable '{}' is bool, which has no sum or mean; mirror it, or count in integers", state->name);
    }
    state->copies = state->spread(first_value(*state, api::array_of(initial)));
    const std::scoped_lock lock(state_->mutex);
    if (!state_->variables.emplace(state->name, state).second) {
      reject("there is already a variable named '{}'; keep its handle, or choose another name", state->name);
    }
    return ScopeState::handle(state);
  });
}

void Scope::save(const std::string& path) const {
  run::once_for_all("Scope::save", [&] {
    checkpoint::Safetensors contents;
    for (const auto& variable : ScopeState::variables_in(*this))
      contents.arrays[variable->name] = variable->aggregate();
    const auto write = [&] { checkpoint::write_safetensors(path, contents); };
    distributed::Group* processes = StrategyState::of(state_->strategy).processes;
    processes != nullptr ? on_first(*processes, write) : write();
    return std::any();
  });
}

std::vector<std::shared_ptr<VariableState>> ScopeState::variables_in(const Scope& scope) {
  const std::scoped_lock lock(scope.state_->mutex);
  std::vector<std::shared_ptr<VariableState>> found;
  for (const auto& [name, variable] : scope.state_->variables) {
    if (name.starts_with(scope.prefix_)) found.push_back(variable);
  }
  return found;
}

}  // namespace burnish
