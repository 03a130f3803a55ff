#include "backend/cpu/cpu_backend.h"

#include <array>
#include <functional>

#include "backend/cpu/frozen_matrix.h"
#include "backend/cpu/integer/factories.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sparse/factories.h"
#include "backend/fused_ops.h"
#include "core/memory.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "graph/sparse/dense_products.h"
#include "graph/sparse/sparse_product.h"
#include "ops/adam.h"
#include "ops/attention.h"
#include "ops/block_quantization.h"
#include "ops/kv_cache.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "ops/sparse/row_softmax.h"
#include "ops/vocabulary_loss.h"

namespace burnish::cpu {
namespace {

using ir::is_one_of;
using Factory = std::function<KernelPtr(const KernelRequest&)>;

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

bool has_empty(const Types& types) {
  return std::ranges::any_of(types, [](const Type& type) { return type.size() == 0; });
}

Factory factory_for(const ir::Op& op, const Types& inputs, const Types& outputs, Bf16Unit unit) {
  if (has_empty(inputs)) return nullptr;
  if (const KernelFactory factory = integer_factory_for(op)) return factory;
  if (is_one_of<ir::SparseProductBackward>(op)) return make_sparse_product;
  if (is_one_of<backend::Copy, ir::Concat, ir::Embed>(op)) return make_copy;
  if (is_one_of<ir::Gather>(op)) return make_gather;
  if (is_one_of<backend::FusedMap>(op)) return make_map;
  if (is_one_of<ir::Elementwise, ir::Convert>(op))
    return fits_in_map(op, inputs, outputs[0].dtype) ? make_map : nullptr;
  if (outputs[0].dtype != DType::Float32 || outputs[0].size() == 0) return nullptr;
  if (const auto* fused = dynamic_cast<const backend::WithEpilogue*>(&op)) {
    return factory_for(*fused->product, inputs, outputs, unit);
  }
  if (is_one_of<ir::MatMul>(op)) return [unit](const KernelRequest& r) { return make_matmul(r, unit); };
  if (is_one_of<ir::Convolution>(op)) return [unit](const KernelRequest& r) { return make_convolution(r, unit); };
  if (is_one_of<ir::Attention, ir::AttentionBackward>(op))
    return [unit](const KernelRequest& r) { return make_attention(r, unit); };
  if (is_one_of<ir::VocabularyLoss>(op))
    return [unit](const KernelRequest& r) { return make_vocabulary_loss(r, unit); };
  if (is_one_of<ir::MaxPool, ir::SumPool>(op)) return make_pooling;
  if (is_one_of<ir::Reduce>(op)) return make_reduce;
  if (is_one_of<ir::Softmax, ir::SoftmaxBackward>(op)) return make_softmax;
  if (is_one_of<ir::LayerNorm, ir::LayerNormBackward>(op)) return make_layer_norm;
  if (is_one_of<ir::SparseSoftmax, ir::SparseSoftmaxBackward>(op)) return make_sparse_softmax;
  if (is_one_of<ir::AdamUpdate>(op)) return make_adam;
  if (is_one_of<ir::WriteToCache>(op)) return make_write_to_cache;
  if (is_one_of<ir::TimesCache>(op)) return make_times_cache;
  if (const auto* product = dynamic_cast<const ir::TimesBlocks*>(&op))
    return product->format.bits >= 4 && product->format.block % 8 == 0 ? make_times_blocks : nullptr;
  if (is_one_of<ir::TimesFrozen>(op)) return [unit](const KernelRequest& r) { return make_times_frozen(r, unit); };
  if (is_one_of<ir::FrozenVocabularyLoss>(op))
    return [unit](const KernelRequest& r) { return make_frozen_vocabulary_loss(r, unit); };
  if (const auto* scatter = dynamic_cast<const ir::Scatter*>(&op))
    return scatter->fn == ir::Fn::Add ? make_scatter : nullptr;
  return nullptr;
}

// Kernels of primitives that take nothing else in. They do not count as tuned, so no pass fuses them.
Factory unfused_factory_for(const ir::Op& op, const Types& inputs, const Types& outputs) {
  if (is_one_of<ir::Elementwise>(op) && inputs.back().dtype == DType::Int64) return make_integer_map;
  if (has_empty(inputs) || has_empty(outputs) || !csr::is_value_dtype(outputs[0].dtype)) return nullptr;
  if (is_one_of<ir::SparseProduct>(op)) return make_sparse_product;
  if (is_one_of<ir::SparseTimesDense, ir::SampledProduct>(op)) return make_sparse_dense_product;
  if (is_one_of<ir::Gather>(op)) return inputs[0].rank() == 1 ? make_entry_gather : nullptr;
  if (const auto* scatter = dynamic_cast<const ir::Scatter*>(&op)) {
    return scatter->fn == ir::Fn::Add && outputs[0].rank() == 1 ? make_entry_sum : nullptr;
  }
  const auto* function = dynamic_cast<const ir::Elementwise*>(&op);
  return function != nullptr && function->fn == ir::Fn::Conj && is_complex(outputs[0].dtype) ? make_conjugate : nullptr;
}

class CpuBackend final : public backend::Backend {
 public:
  explicit CpuBackend(Bf16Unit unit, bool rounds_to_8_bits = false)
      : unit_(unit), rounds_to_8_bits_(rounds_to_8_bits) {}

  std::string_view name() const override { return "cpu"; }
  std::shared_ptr<void> allocate(size_t bytes) const override { return allocate_bytes(bytes); }

  bool is_tuned(const ir::Node& node) const override {
    return factory_for(node.op(), ir::types_of(node.inputs()), node.types(), unit_) != nullptr;
  }

  KernelPtr make_kernel(const KernelRequest& request) const override {
    if (const KernelFactory rounding = rounds_to_8_bits_ ? rounding_factory_for(request) : nullptr)
      return rounding(request);
    Types inputs;
    for (const OperandSpec& input : request.inputs) inputs.push_back(input.type());
    Factory factory = unfused_factory_for(*request.op, inputs, request.outputs);
    if (factory == nullptr) factory = factory_for(*request.op, inputs, request.outputs, unit_);
    return factory != nullptr ? factory(request) : make_reference(request);
  }

 private:
  Bf16Unit unit_;
  bool rounds_to_8_bits_;
};

}  // namespace

const backend::Backend& cpu_backend(Bf16Unit unit) {
  instruction_set();  // settles which vector kernels there are
  static const std::array backends{CpuBackend(Bf16Unit::None), CpuBackend(Bf16Unit::Emulated),
                                   CpuBackend(Bf16Unit::Avx512), CpuBackend(Bf16Unit::Amx), CpuBackend(Bf16Unit::Neon)};
  return backends.at(static_cast<size_t>(unit));
}

const backend::Backend& int8_cpu_backend() {
  instruction_set();
  static const CpuBackend backend(Bf16Unit::None, true);
  return backend;
}

}  // namespace burnish::cpu
