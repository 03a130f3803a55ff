#include "runtime/function.h"

#include <atomic>

#include "core/errors.h"
#include "core/strings.h"
#include "graph/leaves.h"
#include "runtime/arena_pool.h"
#include "runtime/device_call.h"
#include "runtime/devices.h"
#include "runtime/guards.h"
#include "runtime/kernel_trace.h"
#include "runtime/plan_cache.h"
#include "runtime/transfer.h"

namespace burnish::runtime {
namespace {

std::atomic<size_t> compilations{0};

}  // namespace

class Function::Implementation {
 public:
  Implementation(ir::Traceable body, const Target& target, std::vector<int> overwrites)
      : body_(std::move(body)),
        backend_(backend_for(target.device, target.precision)),
        threads_(target.threads),
        overwrites_(std::move(overwrites)),
        hook_(launch_hook_for(target)),
        arenas_(ArenaPool::of(backend_)) {}

  // A plan runs its guards first. Each that fails settles one more answer, by which the next plan is chosen.
  void run(const Arrays& inputs, Arrays& outputs, Results results, const compile::OutputReady& on_ready) {
    constexpr int kMostAttempts = 10000;
    Arrays answers;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      const auto chosen = specialize(inputs, answers);
      try {
        provide_outputs(chosen->plan, inputs, outputs, overwrites_, results);
        return execute(*chosen, inputs, outputs, overwrites_, on_ready);
      } catch (const GuardFailure& failure) {
        answers.assign(chosen->guarded.begin(), chosen->guarded.begin() + static_cast<int64_t>(failure.position));
        answers.push_back(failure.found);
      }
    }
    fail("a shape or condition changes from one evaluation to the next, so the graph cannot be compiled");
  }

  SpecializationPtr specialize(const Arrays& inputs, const Arrays& answers) {
    return plans_.find_or_add(inputs, answers, [&] { return trace(inputs, answers); });
  }

 private:
  SpecializationPtr trace(const Arrays& inputs, const Arrays& answers) {
    const Types types = types_of(inputs);
    const ir::Values parameters = ir::parameters(types);
    GuardingReader reader(parameters, inputs, answers, [&](const ir::Graph& graph, const Arrays& arrays) {
      Arrays results;
      const Specialization part{.plan = compile::make_plan(graph, backend_, {threads_})};
      provide_outputs(part.plan, arrays, results, {}, Results::OnHost);
      execute(part, arrays, results, {}, {});
      return results;
    });
    std::unique_lock turn(tracing_);
    const ir::Values results = body_(parameters, reader);
    turn.unlock();
    for (size_t i = 0; i < overwrites_.size(); ++i) {
      if (overwrites_[i] >= 0 && results.at(i).type() != types.at(overwrites_[i])) {
        fail("output {} cannot overwrite input {}: their types differ", i, overwrites_[i]);
      }
    }
    ++compilations;
    return std::make_shared<const Specialization>(
        types, reader.guarded_contents(),
        compile::make_plan({parameters, results}, backend_, {threads_, overwrites_, reader.guards()}));
  }

  void provide_outputs(const compile::Plan& plan, const Arrays& inputs, Arrays& outputs,
                       const std::vector<int>& overwrites, Results results) const {
    outputs.resize(plan.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (i < overwrites.size() && overwrites[i] >= 0) {
        outputs[i] = inputs[overwrites[i]];
      } else if (!outputs[i] || outputs[i].type() != plan.outputs[i]) {
        outputs[i] = uninitialized_on(results == Results::OnDevice ? backend_.device() : nullptr, plan.outputs[i]);
      }
    }
  }

  void execute(const Specialization& chosen, const Arrays& inputs, Arrays& outputs, const std::vector<int>& overwrites,
               const compile::OutputReady& on_ready) const {
    if (const Device* device = backend_.device()) {
      DeviceCall{*device, chosen.plan, hook_, overwrites, chosen.recordings}(inputs, outputs, *arenas_);
      for (size_t i = 0; on_ready && i < outputs.size(); ++i) {
        if (outputs[i].size() > 0) on_ready(i);
      }
      return;
    }
    std::vector<void*> pointers;
    pointers.reserve(inputs.size() + outputs.size());
    for (const Array& input : inputs) pointers.push_back(input.data());
    for (const Array& output : outputs) pointers.push_back(output.data());
    const ArenaPool::Loan arena(*arenas_, chosen.plan.arena_bytes);
    const StringScope strings;
    chosen.plan.run(pointers.data(), pointers.data() + inputs.size(), arena.data(), hook_, on_ready);
    // Their text is that of the inputs and of this call, until it is copied.
    for (Array& output : outputs) {
      if (output.dtype() == DType::String) output = output.copy();
    }
  }

  ir::Traceable body_;
  const backend::Backend& backend_;
  int threads_;
  std::vector<int> overwrites_;
  compile::LaunchHook hook_;
  std::shared_ptr<ArenaPool> arenas_;
  TurnLock tracing_;
  PlanCache plans_;
};

Function::Function(ir::Traceable body, const Target& target, std::vector<int> overwrites)
    : implementation_(std::make_shared<Implementation>(std::move(body), target.resolved(), std::move(overwrites))) {}

Arrays Function::operator()(const Arrays& inputs) const {
  Arrays outputs;
  run(inputs, outputs);
  return outputs;
}

void Function::run(const Arrays& inputs, Arrays& outputs, Results results, const compile::OutputReady& on_ready) const {
  implementation_->run(inputs, outputs, results, on_ready);
}

size_t Function::arena_bytes(const Arrays& inputs) const {
  return implementation_->specialize(inputs, {})->plan.arena_bytes;
}

size_t plans_compiled() { return compilations; }

}  // namespace burnish::runtime
