#include "compile/lowering.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "backend/fused_ops.h"
#include "compile/constant_buffers.h"
#include "compile/memory_plan.h"
#include "compile/scan_kernel.h"
#include "compile/schedule.h"
#include "core/device.h"
#include "core/errors.h"
#include "graph/leaves.h"
#include "graph/views.h"

namespace burnish::compile {
namespace {

using Home = Buffer::Home;

// Where a value's elements are.
struct Placement {
  size_t buffer;
  DType dtype;
  Layout layout;
};
using Placements = std::vector<Placement>;

class Lowering {
 public:
  Lowering(const backend::Backend& backend, int threads) : backend_(backend), threads_(threads) {}

  Plan run(const ir::Graph& graph, const PlanOptions& options) && {
    // Input i is buffer i.
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      places_[graph.inputs[i]] = new_buffer(graph.inputs[i].type(), {.home = Home::Input, .place = i});
    }
    for (const ir::NodePtr& node : schedule(options.checks, graph.outputs)) {
      origin_ = node->origin();
      lower_node(node);
    }
    for (const ir::Value& check : options.checks) {
      if (const size_t buffer = places_.at(check).buffer; constants_.has(buffer)) constants_.contents(buffer);
    }
    origin_.clear();
    bind_outputs(graph.outputs, options.overwrites);
    settle_constants();
    return std::move(plan_);
  }

 private:
  Placement new_buffer(const Type& type, Buffer buffer) {
    buffer.bytes = type.bytes();
    plan_.buffers.push_back(std::move(buffer));
    return {plan_.buffers.size() - 1, type.dtype, Layout::dense(type.shape)};
  }

  Placement new_constant(const Array& array) {
    Placement place = new_buffer(array.type(), {.home = Home::Constant});
    constants_.add_array(place.buffer, array);
    return place;
  }

  void lower_node(const ir::NodePtr& node) {
    if (backend_.device() != nullptr && std::ranges::count(node->types(), DType::String, &Type::dtype) > 0) {
      reject("a GPU cannot compute with strings; use the CPU");
    }
    if (node->as<ir::Parameter>() != nullptr) {
      if (!places_.contains({node, 0})) fail("the graph uses a traced value that is not one of its inputs");
    } else if (const auto* leaf = node->as<ir::Constant>()) {
      places_[{node, 0}] = new_constant(leaf->value);
    } else if (const auto* view = node->as<ir::View>()) {
      Placement place = places_.at(node->inputs()[0]);
      if (!view->layout(place.layout)) place = densify(node->inputs()[0]);
      place.layout = *view->layout(place.layout);
      places_[{node, 0}] = place;
    } else {
      Placements inputs;
      for (const ir::Value& input : node->inputs()) inputs.push_back(places_.at(input));
      // Constants are computed on the host, which does not know the ops that a device's passes make of other nodes.
      const bool may_precompute = backend_.device() == nullptr || node->is_static();
      Placements results = emit(node->shared_op(), inputs, node->types(), may_precompute);
      if (results.empty()) {
        std::ranges::transform(node->inputs(), inputs.begin(), [&](const ir::Value& input) { return densify(input); });
        results = emit(node->shared_op(), inputs, node->types(), may_precompute);
      }
      if (results.empty()) fail("the {} back end has no kernel for {}", backend_.name(), node->op().name());
      for (int index = 0; index < std::ssize(results); ++index) places_[{node, index}] = results[index];
    }
  }

  Placement copy(const Placement& from, bool may_precompute) {
    return emit(std::make_shared<const backend::Copy>(), {from}, {{from.dtype, from.layout.shape}}, may_precompute)
        .at(0);
  }

  size_t alignment_of(const Placement& place) const {
    return backend::alignment_of(plan_.buffers[place.buffer].bytes | place.layout.offset * size_of(place.dtype));
  }

  Placement densify(const ir::Value& value) {
    const Placement& place = places_.at(value);
    const bool is_aligned =
        backend_.device() == nullptr || alignment_of(place) >= backend::alignment_of(value.type().bytes());
    if (place.layout.is_dense() && is_aligned) return place;
    if (!dense_copies_.contains(value)) dense_copies_[value] = copy(place, true);
    return dense_copies_[value];
  }

  // Gives nothing if the back end cannot read these layouts.
  Placements emit(const ir::OpPtr& op, const Placements& inputs, const Types& types, bool may_precompute) {
    Placements results;
    if (std::ranges::none_of(types, [](const Type& type) { return type.size() > 0; })) {
      for (const Type& type : types) results.push_back(new_constant(Array::uninitialized(type)));
      return results;
    }
    const bool is_fixed =
        may_precompute && std::ranges::all_of(inputs, [&](const Placement& x) { return constants_.has(x.buffer); });
    Launch launch{.request = {op, {}, types, threads_, origin_}};
    for (const Placement& input : inputs) {
      const size_t offset = input.layout.offset * size_of(input.dtype);
      backend::OperandSpec spec{input.dtype, {input.layout.shape, input.layout.strides}, {}, alignment_of(input)};
      if (!is_fixed && constants_.has(input.buffer)) {
        const std::shared_ptr<void> contents = constants_.contents(input.buffer);
        spec.constant = {contents, static_cast<const std::byte*>(contents.get()) + offset};
      }
      launch.request.inputs.push_back(std::move(spec));
      launch.inputs.push_back({input.buffer, offset});
    }
    choose_kernel(launch, is_fixed ? cpu::cpu_backend() : backend_);
    if (!launch.kernel) return {};
    for (const Type& type : types) {
      results.push_back(new_buffer(type, {.home = is_fixed ? Home::Constant : Home::Arena}));
      launch.outputs.push_back(results.back().buffer);
    }
    if (is_fixed) {
      constants_.add_results(std::move(launch));
      return results;
    }
    if (const size_t bytes = launch.kernel->scratch_bytes(); bytes > 0) {
      launch.scratch = plan_.buffers.size();
      plan_.buffers.push_back({.bytes = bytes});
    }
    plan_.launches.push_back(std::move(launch));
    return results;
  }

  void choose_kernel(Launch& launch, const backend::Backend& maker) const {
    const auto* scan = dynamic_cast<const ir::Scan*>(launch.request.op.get());
    launch.is_nested = scan != nullptr && scan->length > 0;
    try {
      launch.kernel =
          launch.is_nested ? make_scan_kernel(*scan, launch.request, maker) : maker.make_kernel(launch.request);
    } catch (...) {
      ir::rethrow_at(origin_);
    }
  }

  // A kernel writes straight into the caller's output where it can; other outputs are copied there.
  void bind_outputs(const ir::Values& outputs, const std::vector<int>& overwrites) {
    plan_.outputs = ir::types_of(outputs);
    Placements results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      Placement place = places_.at(outputs[i]);
      const Buffer& buffer = plan_.buffers[place.buffer];
      if (buffer.home != Home::Arena || buffer.bytes != plan_.outputs[i].bytes() || !place.layout.is_dense()) {
        place = copy(place, false);
      }
      bind(place, i);
      results.push_back(place);
    }
    const Lifetimes lifetimes = lifetimes_in(plan_);
    for (size_t i = 0; i < std::min(overwrites.size(), outputs.size()); ++i) {
      if (overwrites[i] < 0 || outputs[i].size() == 0) continue;
      const Lifetime& written = lifetimes[results[i].buffer];
      const int64_t last_read = lifetimes[overwrites[i]].last;
      if (last_read < written.first) continue;
      if (last_read == written.first && may_share(plan_, plan_.launches[last_read], results[i].buffer, overwrites[i])) {
        continue;
      }
      plan_.buffers[results[i].buffer].home = Home::Arena;
      bind(copy(results[i], false), i);
    }
  }

  void bind(const Placement& place, size_t output) {
    plan_.buffers[place.buffer].home = Home::Output;
    plan_.buffers[place.buffer].place = output;
  }

  // The plan keeps those that a launch reads, in the back end's memory.
  void settle_constants() {
    const Lifetimes lifetimes = lifetimes_in(plan_);
    for (size_t i = 0; i < lifetimes.size(); ++i) {
      if (lifetimes[i].last < 0 || !constants_.has(i)) continue;
      Buffer& buffer = plan_.buffers[i];
      buffer.constant = constants_.contents(i);
      if (backend_.device() != nullptr) buffer.constant = backend_.device()->constant(buffer.constant, buffer.bytes);
    }
  }

  const backend::Backend& backend_;
  int threads_;
  Plan plan_;
  ConstantBuffers constants_;
  std::string origin_;
  std::unordered_map<ir::Value, Placement> places_, dense_copies_;
};

}  // namespace

Plan lower(const ir::Graph& graph, const backend::Backend& backend, const PlanOptions& options) {
  return Lowering(backend, options.threads).run(graph, options);
}

}  // namespace burnish::compile
