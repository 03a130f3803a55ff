#include <array>
#include <cstring>
#include <utility>

#include "cudnn_context.h"

// Cross-correlation over tensors whose axes are listed as batch, channels and then space, as cuDNN's documentation
// defines it.
using namespace simulator;

struct cudnnTensorStruct {
  std::vector<int> lengths, strides;
  bool is_bfloat16;

  size_t span() const {
    size_t last = 0;
    for (size_t axis = 0; axis < lengths.size(); ++axis) last += size_t{1} * (lengths[axis] - 1) * strides[axis];
    return last + 1;
  }
};
struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnConvolutionStruct {
  std::vector<int> pads, strides, dilations;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

using Tensor = cudnnTensorStruct;
using Window = cudnnConvolutionStruct;

// The first that is listed uses atomics, the second is not supported, and the third is the one to take.
constexpr int kGoodAlgorithm = 2;
constexpr size_t kWorkspace = 3000;

enum Part : uint8_t { kX, kW, kY };

cudnnStatus_t serve(const Work& body) { return simulator::serve(CUDNN_STATUS_BAD_PARAM, body); }

bool is_bfloat16(cudnnDataType_t type) {
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_BFLOAT16, "that type is not simulated");
  return type == CUDNN_DATA_BFLOAT16;
}

struct Problem {
  Tensor x, w, y;
  Window window;

  void check(cudnnHandle_t handle) const {
    require(handle->device == current_device(), "a handle is used with another device");
    require(x.is_bfloat16 == w.is_bfloat16 && x.is_bfloat16 == y.is_bfloat16, "the types do not agree");
    require(!x.is_bfloat16 || window.math == CUDNN_TENSOR_OP_MATH, "bfloat16 would not use the tensor cores");
    const size_t rank = window.pads.size() + 2;
    require(x.lengths.size() == rank && w.lengths.size() == rank && y.lengths.size() == rank, "the ranks do not agree");
    require(x.lengths[0] == y.lengths[0] && x.lengths[1] == w.lengths[1] * window.groups &&
                y.lengths[1] == w.lengths[0] && y.lengths[1] % window.groups == 0,
            "the channels do not agree");
    for (size_t axis = 2; axis < rank; ++axis) {
      const int room =
          x.lengths[axis] + 2 * window.pads[axis - 2] - ((w.lengths[axis] - 1) * window.dilations[axis - 2] + 1);
      require(room >= 0 && y.lengths[axis] == 1 + room / window.strides[axis - 2], "y has the wrong shape");
    }
  }

  // Calls `visit` with the offsets in x, w and y of every product's terms.
  template <class Visit>
  void for_each_term(size_t axis, std::array<int64_t, 3> at, const Visit& visit) const {
    if (axis == x.lengths.size()) return for_each_channel(at, visit);
    for (int place = 0; place < y.lengths[axis]; ++place) {
      for (int tap = 0; tap < w.lengths[axis]; ++tap) {
        const int source = place * window.strides[axis - 2] + tap * window.dilations[axis - 2] - window.pads[axis - 2];
        if (source < 0 || source >= x.lengths[axis]) continue;
        for_each_term(
            axis + 1,
            {at[kX] + source * x.strides[axis], at[kW] + tap * w.strides[axis], at[kY] + place * y.strides[axis]},
            visit);
      }
    }
  }

  template <class Visit>
  void for_each_channel(const std::array<int64_t, 3>& at, const Visit& visit) const {
    for (int sample = 0; sample < x.lengths[0]; ++sample) {
      for (int out = 0; out < y.lengths[1]; ++out) {
        const int first = out / (y.lengths[1] / window.groups) * w.lengths[1];
        for (int in = 0; in < w.lengths[1]; ++in) {
          visit({at[kX] + sample * x.strides[0] + (first + in) * x.strides[1],
                 at[kW] + out * w.strides[0] + in * w.strides[1], at[kY] + sample * y.strides[0] + out * y.strides[1]});
        }
      }
    }
  }
};

template <class Estimate>
cudnnStatus_t list(cudnnHandle_t handle, const Problem& problem, bool measures, int wanted, int* count,
                   Estimate* estimates) {
  return serve([&] {
    problem.check(handle);
    require(!measures || !handle->stream->capture, "algorithms cannot be timed within a capture");
    if (measures) note("measure");
    *count = std::min(wanted, fails_at("algorithms") ? kGoodAlgorithm : kGoodAlgorithm + 1);
    for (int i = 0; i < *count; ++i) {
      estimates[i] = {static_cast<decltype(Estimate::algo)>(i),
                      i == 1 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS,
                      1,
                      kWorkspace,
                      i == 0 ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
                      problem.window.math};
    }
  });
}

cudnnStatus_t size_workspace(cudnnHandle_t handle, const Problem& problem, size_t* bytes) {
  return serve([&] {
    problem.check(handle);
    *bytes = kWorkspace;
  });
}

struct Run {
  int algorithm;
  const void *alpha, *beta;
  void* workspace;
  size_t workspace_bytes;
};

cudnnStatus_t convolve(cudnnHandle_t handle, const Problem& problem, std::array<const void*, 3> addresses, Part result,
                       const Run& run) {
  return serve([&] {
    problem.check(handle);
    require(run.algorithm == kGoodAlgorithm,
            "that algorithm is not supported, or does not give the same bits each time");
    require(*static_cast<const float*>(run.alpha) == 1 && *static_cast<const float*>(run.beta) == 0,
            "scaling is not simulated");
    require(run.workspace_bytes >= kWorkspace, "the workspace is too small");
    void* scribbled = reach_elements<char>(handle->device, run.workspace, run.workspace_bytes, 16);
    const std::array spans{problem.x.span(), problem.w.span(), problem.y.span()};
    std::array<Elements, 3> data{};
    for (size_t i = 0; i < data.size(); ++i)
      data[i] = Elements::on(handle->device, addresses[i], problem.x.is_bfloat16, spans[i], 16);
    note("cudnn");
    const bool is_channels_last = problem.x.strides[1] == 1;
    handle->stream->milliseconds += is_channels_last && setting("BURNISH_SIMULATOR_SLOW") == "channels-last" ? 100 : 1;
    if (is_dry()) return;
    handle->stream->enqueue([=] {
      std::memset(scribbled, 0xFF, run.workspace_bytes);
      const int bits = problem.window.math == CUDNN_FMA_MATH ? 23 : 10;
      const int a = (result + 1) % 3;
      const int b = (result + 2) % 3;
      std::vector<double> totals(spans[result]);
      problem.for_each_term(2, {}, [&](const std::array<int64_t, 3>& at) {
        totals[at[result]] += static_cast<double>(rounded(data[a][at[a]], bits)) * rounded(data[b][at[b]], bits);
      });
      for (int64_t i = 0; i < std::ssize(totals); ++i) data[result].set(i, static_cast<float>(totals[i]));
    });
  });
}

}  // namespace

size_t cudnnGetVersion() { return CUDNN_VERSION; }
void cudnnGetLastErrorString(char* message, size_t size) { std::snprintf(message, size, "simulated"); }
const char* cudnnGetErrorString(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED"
                                                                     : "CUDNN_STATUS_BAD_PARAM";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return serve([&] { *handle = new cudnnContext{current_device()}; });
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return serve([&] { handle->stream = stream; });
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  return serve([&] { *tensor = new Tensor; });
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return serve([&] { delete tensor; });
}
cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int rank,
                                         const int lengths[], const int strides[]) {
  return serve([&] {
    require(rank == 4 || rank == 5, "a convolution's tensors have four or five axes");
    *tensor = {{lengths, lengths + rank}, {strides, strides + rank}, is_bfloat16(type)};
    for (int axis = 0; axis < rank; ++axis)
      require(lengths[axis] > 0 && strides[axis] > 0, "lengths and strides must be positive");
  });
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* filter) {
  return serve([&] { *filter = new cudnnFilterStruct; });
}
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter) {
  return serve([&] { delete filter; });
}
// The lengths are K, C, R, S, and NHWC lays them out as K, R, S, C.
cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int lengths[]) {
  return serve([&] {
    filter->is_bfloat16 = is_bfloat16(type);
    filter->lengths.assign(lengths, lengths + rank);
    filter->strides.assign(rank, 1);
    int stride = format == CUDNN_TENSOR_NHWC ? lengths[1] : 1;
    for (int axis = rank - 1; axis >= 2; stride *= lengths[axis--]) filter->strides[axis] = stride;
    if (format == CUDNN_TENSOR_NCHW) filter->strides[1] = std::exchange(stride, stride * lengths[1]);
    filter->strides[0] = stride;
  });
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* window) {
  return serve([&] { *window = new Window; });
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t window) {
  return serve([&] { delete window; });
}
cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t window, int rank, const int pads[],
                                              const int strides[], const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  return serve([&] {
    require(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT, "that convolution is not simulated");
    *window = {{pads, pads + rank}, {strides, strides + rank}, {dilations, dilations + rank}};
  });
}
cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t window, int groups) {
  return serve([&] { window->groups = groups; });
}
cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t window, cudnnMathType_t math) {
  return serve([&] { window->math = math; });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                     cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t window,
                                                     cudnnTensorDescriptor_t y, int wanted, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* estimates) {
  return list(handle, {*x, *w, *y, *window}, false, wanted, count, estimates);
}
cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                   cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t window,
                                                   cudnnTensorDescriptor_t y, int wanted, int* count,
                                                   cudnnConvolutionFwdAlgoPerf_t* estimates) {
  return list(handle, {*x, *w, *y, *window}, true, wanted, count, estimates);
}
cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t window,
                                                      cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t,
                                                      size_t* bytes) {
  return size_workspace(handle, {*x, *w, *y, *window}, bytes);
}
cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x,
                                      const void* at_x, cudnnFilterDescriptor_t w, const void* at_w,
                                      cudnnConvolutionDescriptor_t window, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, size_t bytes, const void* beta, cudnnTensorDescriptor_t y,
                                      void* at_y) {
  return convolve(handle, {*x, *w, *y, *window}, {at_x, at_w, at_y}, kY, {algorithm, alpha, beta, workspace, bytes});
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                          cudnnTensorDescriptor_t y,
                                                          cudnnConvolutionDescriptor_t window,
                                                          cudnnTensorDescriptor_t x, int wanted, int* count,
                                                          cudnnConvolutionBwdDataAlgoPerf_t* estimates) {
  return list(handle, {*x, *w, *y, *window}, false, wanted, count, estimates);
}
cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                        cudnnTensorDescriptor_t y, cudnnConvolutionDescriptor_t window,
                                                        cudnnTensorDescriptor_t x, int wanted, int* count,
                                                        cudnnConvolutionBwdDataAlgoPerf_t* estimates) {
  return list(handle, {*x, *w, *y, *window}, true, wanted, count, estimates);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                           cudnnTensorDescriptor_t y,
                                                           cudnnConvolutionDescriptor_t window,
                                                           cudnnTensorDescriptor_t x, cudnnConvolutionBwdDataAlgo_t,
                                                           size_t* bytes) {
  return size_workspace(handle, {*x, *w, *y, *window}, bytes);
}
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, cudnnFilterDescriptor_t w,
                                           const void* at_w, cudnnTensorDescriptor_t y, const void* at_y,
                                           cudnnConvolutionDescriptor_t window, cudnnConvolutionBwdDataAlgo_t algorithm,
                                           void* workspace, size_t bytes, const void* beta, cudnnTensorDescriptor_t x,
                                           void* at_x) {
  return convolve(handle, {*x, *w, *y, *window}, {at_x, at_w, at_y}, kX, {algorithm, alpha, beta, workspace, bytes});
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                            cudnnTensorDescriptor_t y,
                                                            cudnnConvolutionDescriptor_t window,
                                                            cudnnFilterDescriptor_t w, int wanted, int* count,
                                                            cudnnConvolutionBwdFilterAlgoPerf_t* estimates) {
  return list(handle, {*x, *w, *y, *window}, false, wanted, count, estimates);
}
cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                          cudnnTensorDescriptor_t y,
                                                          cudnnConvolutionDescriptor_t window,
                                                          cudnnFilterDescriptor_t w, int wanted, int* count,
                                                          cudnnConvolutionBwdFilterAlgoPerf_t* estimates) {
  return list(handle, {*x, *w, *y, *window}, true, wanted, count, estimates);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                             cudnnTensorDescriptor_t y,
                                                             cudnnConvolutionDescriptor_t window,
                                                             cudnnFilterDescriptor_t w, cudnnConvolutionBwdFilterAlgo_t,
                                                             size_t* bytes) {
  return size_workspace(handle, {*x, *w, *y, *window}, bytes);
}
cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x,
                                             const void* at_x, cudnnTensorDescriptor_t y, const void* at_y,
                                             cudnnConvolutionDescriptor_t window,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t bytes,
                                             const void* beta, cudnnFilterDescriptor_t w, void* at_w) {
  return convolve(handle, {*x, *w, *y, *window}, {at_x, at_w, at_y}, kW, {algorithm, alpha, beta, workspace, bytes});
}
