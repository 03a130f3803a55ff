#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/kernels.h"
#include "backend/fused_ops.h"
#include "core/memory.h"
#include "graph/builder.h"
#include "ops/adam.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::cpu {
namespace {

using Factory = KernelPtr (*)(const KernelRequest&);

template <class... Ops>
bool is_one_of(const ir::Op& op) {
  return ((dynamic_cast<const Ops*>(&op) != nullptr) || ...);
}

// A fused map computes in float32, and holds a bool as zero or one. It can convert anything real as it loads.
bool fits_in_map(const ir::Op& op, const Types& inputs, DType result) {
  const auto is_held = [](DType dtype) { return dtype == DType::Float32 || dtype == DType::Bool; };
  if (!is_held(result)) return false;
  const auto* function = dynamic_cast<const ir::Elementwise*>(&op);
  if (function == nullptr) return is_held(inputs[0].dtype) || is_integer(inputs[0].dtype) || result == DType::Float32;
  if (inputs.back().dtype != DType::Bool) return inputs.back().dtype == DType::Float32;
  using enum ir::Fn;
  return function->fn == And || function->fn == Or || function->fn == Xor || function->fn == Select;
}

Factory factory_for(const ir::Op& op, const Types& inputs, const Types& outputs) {
  if (std::ranges::any_of(inputs, [](const Type& type) { return type.size() == 0; })) return nullptr;
  if (is_one_of<backend::Copy, ir::Concat, ir::Embed>(op)) return make_copy;
  if (is_one_of<ir::Gather>(op)) return make_gather;
  if (is_one_of<backend::FusedMap>(op)) return make_map;
  if (is_one_of<ir::Elementwise, ir::Convert>(op))
    return fits_in_map(op, inputs, outputs[0].dtype) ? make_map : nullptr;
  if (outputs[0].dtype != DType::Float32 || outputs[0].size() == 0) return nullptr;
  if (const auto* fused = dynamic_cast<const backend::WithEpilogue*>(&op)) {
    return factory_for(*fused->product, inputs, outputs);
  }
  if (is_one_of<ir::MatMul>(op)) return make_matmul;
  if (is_one_of<ir::Convolution>(op)) return make_convolution;
  if (is_one_of<ir::MaxPool, ir::SumPool>(op)) return make_pooling;
  if (is_one_of<ir::Reduce>(op)) return make_reduce;
  if (is_one_of<ir::Softmax, ir::SoftmaxBackward>(op)) return make_softmax;
  if (is_one_of<ir::LayerNorm, ir::LayerNormBackward>(op)) return make_layer_norm;
  if (is_one_of<ir::AdamUpdate>(op)) return make_adam;
  if (const auto* scatter = dynamic_cast<const ir::Scatter*>(&op))
    return scatter->fn == ir::Fn::Add ? make_scatter : nullptr;
  return nullptr;
}

class CpuBackend final : public backend::Backend {
 public:
  std::string_view name() const override { return "cpu"; }
  std::shared_ptr<void> allocate(size_t bytes) const override { return allocate_bytes(bytes); }

  bool is_tuned(const ir::Node& node) const override {
    return factory_for(node.op(), ir::types_of(node.inputs()), node.types()) != nullptr;
  }

  KernelPtr make_kernel(const KernelRequest& request) const override {
    Types inputs;
    for (const OperandSpec& input : request.inputs) inputs.push_back(input.type());
    const Factory factory = factory_for(*request.op, inputs, request.outputs);
    return factory != nullptr ? factory(request) : make_reference(request);
  }
};

}  // namespace

const backend::Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace burnish::cpu
