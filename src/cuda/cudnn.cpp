#include <algorithm>
#include <array>

#include "cuda/cudnn_library.h"
#include "cuda/libraries.h"

namespace burnish::cuda {
namespace {

using Result = ConvolutionCall::Result;

constexpr size_t kMostWorkspace = size_t{1} << 30;

cudnnDataType_t type_of(const ConvolutionCall& call) {
  return call.precision == Precision::BFloat16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

// cuDNN lists the channels second, wherever they lie in memory.
std::vector<int> channels_second(std::vector<int> values) {
  std::rotate(values.begin() + 1, values.end() - 1, values.end());
  return values;
}

Owned<cudnnTensorDescriptor_t> describe_tensor(const ConvolutionCall& call, const std::vector<int>& shape) {
  const std::vector<int> stored = call.is_channels_first ? channels_second(shape) : shape;
  std::vector<int> strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * stored[axis];
  if (!call.is_channels_first) strides = channels_second(strides);
  auto tensor =
      create<cudnnTensorDescriptor_t>(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  cudnn().cudnnSetTensorNdDescriptor(tensor.get(), type_of(call), static_cast<int>(shape.size()),
                                     channels_second(shape).data(), strides.data());
  return tensor;
}

// For a filter, NHWC means [out, window..., in].
Owned<cudnnFilterDescriptor_t> describe_filter(const ConvolutionCall& call) {
  auto filter =
      create<cudnnFilterDescriptor_t>(cudnn().cudnnCreateFilterDescriptor, cudnn().cudnnDestroyFilterDescriptor);
  cudnn().cudnnSetFilterNdDescriptor(filter.get(), type_of(call),
                                     call.is_channels_first ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC,
                                     static_cast<int>(call.w.size()), channels_second(call.w).data());
  return filter;
}

Owned<cudnnConvolutionDescriptor_t> describe_window(const ConvolutionCall& call) {
  auto window = create<cudnnConvolutionDescriptor_t>(cudnn().cudnnCreateConvolutionDescriptor,
                                                     cudnn().cudnnDestroyConvolutionDescriptor);
  cudnn().cudnnSetConvolutionNdDescriptor(window.get(), static_cast<int>(call.pads.size()), call.pads.data(),
                                          call.strides.data(), call.dilations.data(), CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT);
  cudnn().cudnnSetConvolutionGroupCount(window.get(), call.groups);
  // The default allows TF32, but keeps bfloat16 off the tensor cores.
  const cudnnMathType_t rounding = call.precision == Precision::BFloat16 ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
  cudnn().cudnnSetConvolutionMathType(window.get(), call.precision == Precision::Float32 ? CUDNN_FMA_MATH : rounding);
  return window;
}

// The three directions have functions of one form, over two operands and a result in the order that cuDNN wants.
template <class Estimate, class First, class Second, class Last>
class Convolution final : public LibraryCall {
  using Algorithm = decltype(Estimate::algo);
  using Window = cudnnConvolutionDescriptor_t;
  template <class... Parameters>
  using Function = const Entry<Cudnn, cudnnStatus_t(cudnnHandle_t, Parameters...)>&;

 public:
  struct Functions {
    Function<First, Second, Window, Last, int, int*, Estimate*> estimate, measure;
    Function<First, Second, Window, Last, Algorithm, size_t*> size_workspace;
    Function<const void*, First, const void*, Second, const void*, Window, Algorithm, void*, size_t, const void*, Last,
             void*>
        run;
  };

  static Planned plan(const Queue& queue, cudnnHandle_t handle, const ConvolutionCall& call, const Functions& functions,
                      Owned<First> first, Owned<Second> second, Owned<Last> last) {
    const std::shared_ptr<Convolution> made(new Convolution(queue, handle, call, functions));
    made->first_ = std::move(first);
    made->second_ = std::move(second);
    made->last_ = std::move(last);
    if (call.algorithm >= 0 && made->takes(static_cast<Algorithm>(call.algorithm))) return {made};
    // Measuring fails where memory is short.
    if (call.measures && made->takes_best_of(functions.measure)) return {made};
    if (made->takes_best_of(functions.estimate)) return {made};
    return {nullptr, "it has no deterministic algorithm that needs at most 1 GiB"};
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }
  int algorithm() const override { return algorithm_; }

  void launch(void* const* tensors, void* workspace) override {
    const InContext scope(queue_.context);
    const float one = 1;
    const float zero = 0;
    functions_.run(handle_, &one, first_.get(), tensors[swaps_ ? 1 : 0], second_.get(), tensors[swaps_ ? 0 : 1],
                   window_.get(), algorithm_, workspace, workspace_bytes_, &zero, last_.get(), tensors[2]);
  }

 private:
  Convolution(const Queue& queue, cudnnHandle_t handle, const ConvolutionCall& call, const Functions& functions)
      : queue_(queue),
        handle_(handle),
        functions_(functions),
        window_(describe_window(call)),
        swaps_(call.result == Result::X) {}

  bool takes(Algorithm algorithm) {
    algorithm_ = algorithm;
    const cudnnStatus_t status = functions_.size_workspace.attempt(handle_, first_.get(), second_.get(), window_.get(),
                                                                   last_.get(), algorithm, &workspace_bytes_);
    return status == CUDNN_STATUS_SUCCESS && workspace_bytes_ <= kMostWorkspace;
  }

  // The list is in order of speed.
  bool takes_best_of(Function<First, Second, Window, Last, int, int*, Estimate*> list) {
    std::array<Estimate, 16> estimates{};
    int count = 0;
    const cudnnStatus_t status = list.attempt(handle_, first_.get(), second_.get(), window_.get(), last_.get(),
                                              estimates.size(), &count, estimates.data());
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM) list.check(status);
    return status == CUDNN_STATUS_SUCCESS &&
           std::any_of(estimates.begin(), estimates.begin() + count, [&](const Estimate& estimate) {
             return estimate.status == CUDNN_STATUS_SUCCESS && estimate.determinism == CUDNN_DETERMINISTIC &&
                    takes(estimate.algo);
           });
  }

  Queue queue_;
  cudnnHandle_t handle_;
  Functions functions_;
  Owned<Window> window_;
  Owned<First> first_;
  Owned<Second> second_;
  Owned<Last> last_;
  bool swaps_;  // the gradient of x takes the weights first
  Algorithm algorithm_{};
  size_t workspace_bytes_ = 0;
};

}  // namespace

Planned plan_with_cudnn(const Queue& queue, void*& handle, const ConvolutionCall& call) {
  using Tensor = cudnnTensorDescriptor_t;
  using Filter = cudnnFilterDescriptor_t;
  const InContext scope(queue.context);
  const Cudnn& in = cudnn();
  cudnnHandle_t own = cudnn_handle(queue, handle);
  auto x = describe_tensor(call, call.x);
  auto w = describe_filter(call);
  auto y = describe_tensor(call, call.y);
  if (call.result == Result::Y) {
    return Convolution<cudnnConvolutionFwdAlgoPerf_t, Tensor, Filter, Tensor>::plan(
        queue, own, call,
        {in.cudnnGetConvolutionForwardAlgorithm_v7, in.cudnnFindConvolutionForwardAlgorithm,
         in.cudnnGetConvolutionForwardWorkspaceSize, in.cudnnConvolutionForward},
        std::move(x), std::move(w), std::move(y));
  }
  if (call.result == Result::X) {
    return Convolution<cudnnConvolutionBwdDataAlgoPerf_t, Filter, Tensor, Tensor>::plan(
        queue, own, call,
        {in.cudnnGetConvolutionBackwardDataAlgorithm_v7, in.cudnnFindConvolutionBackwardDataAlgorithm,
         in.cudnnGetConvolutionBackwardDataWorkspaceSize, in.cudnnConvolutionBackwardData},
        std::move(w), std::move(y), std::move(x));
  }
  return Convolution<cudnnConvolutionBwdFilterAlgoPerf_t, Tensor, Tensor, Filter>::plan(
      queue, own, call,
      {in.cudnnGetConvolutionBackwardFilterAlgorithm_v7, in.cudnnFindConvolutionBackwardFilterAlgorithm,
       in.cudnnGetConvolutionBackwardFilterWorkspaceSize, in.cudnnConvolutionBackwardFilter},
      std::move(x), std::move(y), std::move(w));
}

std::string cudnn_version() { return std::to_string(cudnn().version()); }

}  // namespace burnish::cuda
