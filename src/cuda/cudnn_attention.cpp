#include "cuda/cudnn_graph.h"
#include "cuda/libraries.h"

// cuDNN picks its fused attention kernels only for graphs of just these forms.
namespace burnish::cuda {
namespace {

// Until then, the backward kernels are wrong for keys that are not a multiple of 128.
constexpr size_t kFirstSoundVersion = 91501;

class Attention {
  using Tensor = OperationGraph::Tensor;

 public:
  // Members are made in the order of a launch's tensors.
  explicit Attention(const AttentionCall& call)
      : call_(call),
        q_(heads(call.queries, call.depth)),
        k_(heads(call.keys, call.depth)),
        v_(heads(call.keys, call.value_depth)),
        mask_(call.mask_batch == 0
                  ? std::optional<Tensor>()
                  : graph_.argument(CUDNN_DATA_BFLOAT16, {call.mask_batch, call.mask_heads, call.queries, call.keys})),
        y_(heads(call.queries, call.value_depth)),
        log_sum_(graph_.argument(CUDNN_DATA_FLOAT, {call.batch, call.heads, call.queries, 1})) {
    call.is_backward ? add_backward() : add_forward();
  }

  const OperationGraph& graph() const { return graph_; }

 private:
  // cuDNN lists the heads second, wherever they lie in memory.
  Tensor heads(int64_t rows, int64_t depth) {
    return graph_.argument(CUDNN_DATA_BFLOAT16, {call_.batch, call_.heads, rows, depth},
                           {rows * call_.heads * depth, depth, call_.heads * depth, 1});
  }

  Tensor scores(const Tensor& scale) {
    const Tensor scaled = graph_.map(CUDNN_POINTWISE_MUL, {graph_.matmul(q_, k_.transposed()), scale});
    return mask_ ? graph_.map(CUDNN_POINTWISE_ADD, {scaled, *mask_}) : scaled;
  }

  Tensor exp_of_difference(const Tensor& a, const Tensor& b) {
    return graph_.map(CUDNN_POINTWISE_EXP, {graph_.map(CUDNN_POINTWISE_SUB, {a, b})});
  }

  void add_forward() {
    const Tensor masked = scores(graph_.number(call_.scale));
    const Tensor largest = graph_.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, masked);
    const Tensor powers = exp_of_difference(masked, largest);
    const Tensor total = graph_.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
    graph_.map(CUDNN_POINTWISE_ADD, {largest, graph_.map(CUDNN_POINTWISE_LOG, {total})}, log_sum_);
    const Tensor weights =
        graph_.map(CUDNN_POINTWISE_DIV, {powers, total}, graph_.in_registers(powers.lengths, CUDNN_DATA_BFLOAT16));
    graph_.matmul(weights, v_, y_);
  }

  // With no float32 buffer for the gradient of q, cuDNN takes the form that needs no atomics.
  void add_backward() {
    const Tensor dy = heads(call_.queries, call_.value_depth);
    const Tensor dq = heads(call_.queries, call_.depth);
    const Tensor dk = heads(call_.keys, call_.depth);
    const Tensor dv = heads(call_.keys, call_.value_depth);
    const Tensor scale = graph_.number(call_.scale);
    const Tensor along = graph_.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, graph_.map(CUDNN_POINTWISE_MUL, {dy, y_}));
    // The factor is that of dropout.
    const Tensor centre = graph_.map(CUDNN_POINTWISE_MUL, {along, graph_.number(1)}, graph_.in_scratch(along.lengths));
    const Tensor weights = exp_of_difference(scores(scale), log_sum_);
    graph_.matmul(graph_.transpose_to_bfloat16(weights), dy, dv);
    const Tensor centred = graph_.map(CUDNN_POINTWISE_SUB, {graph_.matmul(dy, v_.transposed()), centre});
    const Tensor slopes = graph_.map(CUDNN_POINTWISE_MUL, {graph_.map(CUDNN_POINTWISE_MUL, {centred, weights}), scale});
    graph_.matmul(graph_.transpose_to_bfloat16(slopes), q_, dk);
    graph_.matmul(slopes, graph_.transpose_to_bfloat16(k_.transposed()), dq);
  }

  AttentionCall call_;
  OperationGraph graph_;
  Tensor q_, k_, v_;
  std::optional<Tensor> mask_;
  Tensor y_, log_sum_;
};

}  // namespace

// Products and a softmax can do the same work, so whatever goes wrong here is only a refusal.
Planned plan_with_cudnn(const Queue& queue, void*& handle, const AttentionCall& call) {
  const InContext scope(queue.context);
  try {
    if (cudnn().version() < kFirstSoundVersion) return {nullptr, "it is older than 9.15.1"};
    nvrtc_version();  // loads NVRTC, which cuDNN then finds by its bare name
    return Attention(call).graph().plan(queue, cudnn_handle(queue, handle));
  } catch (const Error& error) {
    return {nullptr, error.what()};
  }
}

}  // namespace burnish::cuda
