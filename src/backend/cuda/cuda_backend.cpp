#include "backend/cuda/cuda_backend.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/fallback.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/kernels.h"
#include "backend/cuda/passes.h"
#include "backend/cuda/sparse_kernels.h"
#include "backend/operands.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/random.h"
#include "ops/attention.h"
#include "ops/ctc.h"
#include "ops/kv_cache.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "ops/vocabulary_loss.h"

namespace burnish::cuda {
namespace {

using backend::Epilogue;

Factory factory_for(const ir::Op& op, const Types& inputs, const Types& outputs) {
  if (is_one_of<backend::Copy, ir::Concat, ir::Embed>(op)) return make_copy;
  if (is_one_of<ir::Gather>(op)) return make_gather;
  if (const Factory sparse = sparse_factory_for(op)) return sparse;
  if (is_one_of<Unpack>(op)) return make_unpack;
  const auto takes_input = is_one_of<MapGroup, ir::Convert>(op) ? is_readable : is_supported;
  if (!std::ranges::all_of(inputs, takes_input, &Type::dtype) ||
      !std::ranges::all_of(outputs, is_supported, &Type::dtype))
    return nullptr;
  if (is_one_of<MapGroup, ir::Elementwise, ir::Convert>(op)) return make_map;
  if (is_one_of<ir::WrapIndex>(op)) return make_wrap_index;
  if (is_one_of<ir::RandomUniform>(op)) return make_random;
  if (is_one_of<ir::CumulativeSum>(op)) return make_cumulative_sum;
  if (is_one_of<ir::TopPositions>(op)) return make_top_positions;
  if (is_one_of<ir::CtcLoss, ir::CtcGradient>(op)) return make_ctc;
  if (is_one_of<ir::WriteToCache>(op) && inputs[1].size() > 0) return make_write_to_cache;
  // For the rest, halves are widened first, and a bfloat16 is a float32 under MixedStorage.
  if (is_one_of<ir::MatMul>(product_of(op))) return make_matmul;
  if (is_one_of<ir::Convolution>(product_of(op))) return make_convolution;
  if (is_one_of<ir::Scatter>(product_of(op))) return make_scatter;
  if (is_one_of<LibraryConvolution>(op)) return make_library_convolution;
  if (is_one_of<LibraryAttention>(op)) return make_library_attention;
  if (is_one_of<ir::MaxPool, ir::SumPool>(op)) return make_pooling;
  if (is_one_of<ir::Reduce>(op)) return make_reduce;
  if (outputs.empty() || outputs[0].dtype == DType::Float64 || outputs[0].size() == 0) return nullptr;
  if (is_one_of<ir::Softmax, ir::SoftmaxBackward>(op)) return make_softmax;
  if (is_one_of<ir::LayerNorm, ir::LayerNormBackward>(op)) return make_layer_norm;
  if (std::ranges::count(inputs, 0, &Type::size) > 0) return nullptr;
  if (is_one_of<ir::Attention, ir::AttentionBackward>(op)) return make_blocked_attention;
  if (is_one_of<ir::VocabularyLoss>(op)) return make_vocabulary_loss;
  return nullptr;
}

bool is_oversized(const KernelRequest& request) {
  // A complex128 moves as two elements.
  const auto exceeds = [](int64_t count, DType dtype) { return count > kMostElements / (size_of(dtype) > 8 ? 2 : 1); };
  const bool is_attention = is_one_of<ir::Attention, ir::AttentionBackward>(*request.op);
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const OperandSpec& input = request.inputs[i];
    const auto [low, high] = backend::span_of(input.layout);
    const bool is_read_in_blocks = is_attention && (i == ir::Attention::kFactor || i == ir::Attention::kBias);
    if (exceeds(std::max(high - low, is_read_in_blocks ? 0 : input.type().size()), input.dtype)) return true;
  }
  return std::ranges::any_of(request.outputs, [&](const Type& type) { return exceeds(type.size(), type.dtype); });
}

class CudaBackend final : public backend::Backend {
 public:
  CudaBackend(const Gpu& gpu, Precision precision) : gpu_(gpu), precision_(precision) {}

  std::string_view name() const override { return "cuda"; }
  std::shared_ptr<void> allocate(size_t bytes) const override { return gpu_.allocate(bytes); }
  const Device* device() const override { return &gpu_; }

  // What is static is computed on the host, when the plan is built.
  bool is_tuned(const ir::Node& node) const override {
    if (node.is_static()) return cpu::cpu_backend().is_tuned(node);
    return factory_for(node.op(), ir::types_of(node.inputs()), node.types()) != nullptr;
  }

  // cuBLASLt's ReLU does not promise to pass NaN on, so a map clamps after it. A map also follows cuDNN, whose
  // convolutions are not asked about.
  bool takes_epilogue(const ir::Op& op, const Epilogue& epilogue) const override {
    const auto* convolution = dynamic_cast<const ir::Convolution*>(&op);
    if (convolution != nullptr) return convolution->direction != ir::Convolution::Direction::ToWeights;
    return is_one_of<ir::MatMul, ir::Scatter>(op) && epilogue.limit == Epilogue::Limit::None;
  }

  ir::Values before_fusion(const ir::Values& outputs) const override {
    ir::Values values = widen_decomposed_halves(outputs);
    if (precision_ == Precision::BFloat16)
      values = choose_attention(values, std::bind_front(&CudaBackend::takes, this));
    return choose_convolutions(keep_weights_packed(values));
  }

  ir::Values after_fusion(const ir::Values& outputs) const override {
    return precision_ == Precision::BFloat16 ? store_in_bfloat16(group_maps(outputs)) : group_maps(outputs);
  }

  backend::KernelPtr make_kernel(const KernelRequest& given) const override {
    KernelRequest request = given;
    if (const auto* mixed = dynamic_cast<const MixedStorage*>(given.op.get())) request.op = mixed->op;
    Types inputs;
    std::ranges::transform(request.inputs, std::back_inserter(inputs), &OperandSpec::type);
    const Factory factory = factory_for(*request.op, inputs, request.outputs);
    if (factory == nullptr || is_oversized(request)) return make_fallback(gpu_, given, factory != nullptr);
    const auto held = gpu_.lock();
    auto program = std::make_unique<Program>(gpu_, precision_, request);
    return factory(*program, request) ? std::move(program) : nullptr;
  }

 private:
  bool takes(const AttentionCall& call, std::string_view origin) const {
    const auto held = gpu_.lock();
    const auto [planned, refusal] = gpu_.stream().plan(call);
    if (planned) return true;
    const Shape sizes{call.batch, call.heads, call.queries, call.keys, call.depth};
    report_declined("cudnn",
                    fmt::format("{} at {} with batch, heads, queries, keys and depth {}", LibraryAttention(call).name(),
                                origin.empty() ? "an unnamed node" : origin, to_string(sizes)),
                    refusal, static_cast<double>(element_count(sizes)));
    return false;
  }

  const Gpu& gpu_;
  Precision precision_;
};

}  // namespace

const backend::Backend& cuda_backend(int ordinal, Precision precision) {
  const Gpu& gpu = Gpu::numbered(ordinal);
  static std::mutex mutex;
  static auto& backends = *new std::map<std::pair<int, Precision>, CudaBackend>;  // as lasting as the GPUs
  const std::scoped_lock lock(mutex);
  return backends.try_emplace({ordinal, precision}, gpu, precision).first->second;
}

int gpu_count() {
  try {
    return services().device_count();
  } catch (const InputError&) {
    return 0;
  }
}

}  // namespace burnish::cuda
