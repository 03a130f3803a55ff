#include "compile/plan.h"

#include "compile/lowering.h"
#include "compile/memory_plan.h"
#include "compile/passes.h"

namespace burnish::compile {

void Plan::run(void* const* input_data, void* const* output_data, void* arena, const LaunchHook& hook) const {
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
  for (const Launch& launch : launches) {
    pointers.clear();
    for (const Launch::Source& source : launch.inputs) pointers.push_back(address(source.buffer) + source.byte_offset);
    for (const size_t output : launch.outputs) pointers.push_back(address(output));
    const backend::Arguments arguments{pointers.data(), pointers.data() + launch.inputs.size(),
                                       launch.scratch ? address(*launch.scratch) : nullptr};
    // Its own launches name their nodes.
    if (launch.is_nested) {
      static_cast<const NestedKernel&>(*launch.kernel).run(arguments, hook);
      continue;
    }
    try {
      hook ? hook(launch, arguments) : launch.kernel->launch(arguments);
    } catch (...) {
      ir::rethrow_at(launch.origin);
    }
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
  plan_memory(plan);
  return plan;
}

}  // namespace burnish::compile
