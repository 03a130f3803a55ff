#include <cudnn.h>

#include <algorithm>
#include <array>

#include "cuda/libraries.h"

namespace burnish::cuda {
namespace {

using Result = ConvolutionCall::Result;

constexpr size_t kMostWorkspace = size_t{1} << 30;

struct Cudnn {
  Library library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR), "cuDNN", "install it"};

  std::string describe(cudnnStatus_t status) const {
    return library.find<decltype(::cudnnGetErrorString)>("cudnnGetErrorString")(status);
  }

  BURNISH_ENTRY(Cudnn, cudnnCreate);
  BURNISH_ENTRY(Cudnn, cudnnSetStream);
  BURNISH_ENTRY(Cudnn, cudnnCreateTensorDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnDestroyTensorDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetTensorNdDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnCreateFilterDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnDestroyFilterDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetFilterNdDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnCreateConvolutionDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnDestroyConvolutionDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetConvolutionNdDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetConvolutionGroupCount);
  BURNISH_ENTRY(Cudnn, cudnnSetConvolutionMathType);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionForwardAlgorithm_v7);
  BURNISH_ENTRY(Cudnn, cudnnFindConvolutionForwardAlgorithm);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionForwardWorkspaceSize);
  BURNISH_ENTRY(Cudnn, cudnnConvolutionForward);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardDataAlgorithm_v7);
  BURNISH_ENTRY(Cudnn, cudnnFindConvolutionBackwardDataAlgorithm);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardDataWorkspaceSize);
  BURNISH_ENTRY(Cudnn, cudnnConvolutionBackwardData);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  BURNISH_ENTRY(Cudnn, cudnnFindConvolutionBackwardFilterAlgorithm);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardFilterWorkspaceSize);
  BURNISH_ENTRY(Cudnn, cudnnConvolutionBackwardFilter);
};
const Cudnn& cudnn() { return loaded<Cudnn>(); }

// cuDNN lists the channels second, wherever they lie in memory.
std::vector<int> channels_second(std::vector<int> values) {
  std::rotate(values.begin() + 1, values.end() - 1, values.end());
  return values;
}

Owned<cudnnTensorDescriptor_t> describe_tensor(const std::vector<int>& shape) {
  std::vector<int> strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  auto tensor =
      create<cudnnTensorDescriptor_t>(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  cudnn().cudnnSetTensorNdDescriptor(tensor.get(), CUDNN_DATA_FLOAT, static_cast<int>(shape.size()),
                                     channels_second(shape).data(), channels_second(strides).data());
  return tensor;
}

// For a filter, NHWC means [out, window..., in].
Owned<cudnnFilterDescriptor_t> describe_filter(const std::vector<int>& shape) {
  auto filter =
      create<cudnnFilterDescriptor_t>(cudnn().cudnnCreateFilterDescriptor, cudnn().cudnnDestroyFilterDescriptor);
  cudnn().cudnnSetFilterNdDescriptor(filter.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, static_cast<int>(shape.size()),
                                     channels_second(shape).data());
  return filter;
}

Owned<cudnnConvolutionDescriptor_t> describe_window(const ConvolutionCall& call) {
  auto window = create<cudnnConvolutionDescriptor_t>(cudnn().cudnnCreateConvolutionDescriptor,
                                                     cudnn().cudnnDestroyConvolutionDescriptor);
  cudnn().cudnnSetConvolutionNdDescriptor(window.get(), static_cast<int>(call.pads.size()), call.pads.data(),
                                          call.strides.data(), call.dilations.data(), CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT);
  cudnn().cudnnSetConvolutionGroupCount(window.get(), call.groups);
  // The default allows TF32. There is no setting that rounds float32 tensors to bfloat16.
  cudnn().cudnnSetConvolutionMathType(window.get(),
                                      call.precision == Precision::Float32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH);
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

  static std::unique_ptr<LibraryCall> plan(const Queue& queue, cudnnHandle_t handle, const ConvolutionCall& call,
                                           const Functions& functions, Owned<First> first, Owned<Second> second,
                                           Owned<Last> last) {
    std::unique_ptr<Convolution> made(new Convolution(queue, handle, call, functions));
    made->first_ = std::move(first);
    made->second_ = std::move(second);
    made->last_ = std::move(last);
    if (call.algorithm >= 0 && made->takes(static_cast<Algorithm>(call.algorithm))) return made;
    // Measuring fails where memory is short.
    if (call.measures && made->takes_best_of(functions.measure)) return made;
    return made->takes_best_of(functions.estimate) ? std::move(made) : nullptr;
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }
  int algorithm() const override { return algorithm_; }

  void launch(void* const* operands, void* result, void* workspace) override {
    const InContext scope(queue_.context);
    const float one = 1;
    const float zero = 0;
    functions_.run(handle_, &one, first_.get(), operands[swaps_ ? 1 : 0], second_.get(), operands[swaps_ ? 0 : 1],
                   window_.get(), algorithm_, workspace, workspace_bytes_, &zero, last_.get(), result);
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

std::unique_ptr<LibraryCall> plan_with_cudnn(const Queue& queue, void*& handle, const ConvolutionCall& call) {
  using Tensor = cudnnTensorDescriptor_t;
  using Filter = cudnnFilterDescriptor_t;
  const InContext scope(queue.context);
  const Cudnn& in = cudnn();
  auto* own = static_cast<cudnnHandle_t>(handle);
  if (own == nullptr) {
    in.cudnnCreate(&own);
    in.cudnnSetStream(own, queue.stream);
    handle = own;
  }
  auto x = describe_tensor(call.x);
  auto w = describe_filter(call.w);
  auto y = describe_tensor(call.y);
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

std::string cudnn_version() {
  return std::to_string(cudnn().library.find<decltype(::cudnnGetVersion)>("cudnnGetVersion")());
}

}  // namespace burnish::cuda
