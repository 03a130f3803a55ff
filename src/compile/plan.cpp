#include "compile/plan.h"

#include <algorithm>

#include "compile/lowering.h"
#include "compile/memory_plan.h"
#include "compile/passes.h"

namespace burnish::compile {
namespace {

void mark_finished_outputs(Plan& plan, const std::vector<int>& overwrites) {
  const Lifetimes lifetimes = lifetimes_in(plan);
  for (size_t buffer = 0; buffer < plan.buffers.size(); ++buffer) {
    if (plan.buffers[buffer].home != Buffer::Home::Output) continue;
    const size_t output = plan.buffers[buffer].place;
    int64_t last = lifetimes[buffer].last;
    // Input i is buffer i.
    if (output < overwrites.size() && overwrites[output] >= 0)
      last = std::max(last, lifetimes[overwrites[output]].last);
    if (last >= 0) plan.launches[last].finished.push_back(output);
  }
}

}  // namespace

void Plan::run_part(std::span<const Launch> part, void* const* input_data, void* const* output_data, void* arena,
                    const LaunchHook& hook, const OutputReady& on_ready) const {
  const auto address = [&](size_t number) {
    const Buffer& buffer = buffers[number];
    switch (buffer.home) {
      case Buffer::Home::Arena:
        return static_cast<std::byte*>(arena) + buffer.place;
      case Buffer::Home::Input:
        return static_cast<std::byte*>(input_data[buffer.place]);
      case Buffer::Home::Output:
        return static_cast<std::byte*>(output_data[buffer.place]);
      default:
        return static_cast<std::byte*>(buffer.constant.get());
    }
  };
  std::vector<void*> pointers;
  pointers.reserve(16);
  for (const Launch& launch : part) {
    pointers.clear();
    for (const Launch::Source& source : launch.inputs) pointers.push_back(address(source.buffer) + source.byte_offset);
    for (const size_t output : launch.outputs) pointers.push_back(address(output));
    const backend::Arguments arguments{pointers.data(), pointers.data() + launch.inputs.size(),
                                       launch.scratch ? address(*launch.scratch) : nullptr};
    // Its own launches name their nodes.
    if (launch.is_nested) {
      static_cast<const NestedKernel&>(*launch.kernel).run(arguments, hook);
    } else {
      try {
        hook ? hook(launch, arguments) : launch.kernel->launch(arguments);
      } catch (...) {
        ir::rethrow_at(launch.request.origin);
      }
    }
    if (on_ready) std::ranges::for_each(launch.finished, std::cref(on_ready));
  }
}

Plan make_plan(const ir::Graph& graph, const backend::Backend& backend, const PlanOptions& options) {
  ir::Values roots = options.checks;
  roots.insert(roots.end(), graph.outputs.begin(), graph.outputs.end());
  roots = optimize(roots, backend, options.threads);
  const auto first_output = roots.begin() + std::ssize(options.checks);
  PlanOptions optimized = options;
  optimized.checks.assign(roots.begin(), first_output);
  Plan plan = lower({graph.inputs, {first_output, roots.end()}}, backend, optimized);
  mark_finished_outputs(plan, options.overwrites);
  plan_memory(plan);
  return plan;
}

}  // namespace burnish::compile
