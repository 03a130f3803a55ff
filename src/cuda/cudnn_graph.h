#pragma once

#include <optional>

#include "backend/cuda/services.h"
#include "cuda/cudnn_library.h"

namespace burnish::cuda {

/// An object of cuDNN's graph interface.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
    return set_array(name, type, std::ssize(values), static_cast<const void*>(values.data()));
  }
  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value) {
    return set_array(name, type, 1, static_cast<const void*>(&value));
  }

  /// This one keeps the others alive.
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others);
  Descriptor& finalize();

  /// Fills as many of `values` as the attribute has, and drops the rest.
  template <class T>
  std::vector<T> get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::vector<T> values) const {
    int64_t count = 0;
    cudnn().cudnnBackendGetAttribute(handle(), name, type, std::ssize(values), &count,
                                     static_cast<void*>(values.data()));
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }
  std::vector<Descriptor> get(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type, size_t most) const;

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

 private:
  Descriptor& set_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                        const void* values);

  std::vector<std::shared_ptr<void>> held_;
  std::shared_ptr<void> handle_;
};

/// Operations over tensors of four axes, which cuDNN compiles into one call. They compute in float32.
class OperationGraph {
 public:
  using Lengths = std::array<int64_t, 4>;

  struct Tensor {
    enum class Home : uint8_t { Registers, Argument, Scratch, Host };

    int64_t id;
    Home home;
    cudnnDataType_t type;
    Lengths lengths, strides;

    /// The same memory, with the last two axes swapped.
    Tensor transposed() const;
  };

  /// The next tensor of a launch.
  Tensor argument(cudnnDataType_t type, const Lengths& lengths, const Lengths& strides);
  Tensor argument(cudnnDataType_t type, const Lengths& lengths);

  // These are dense.
  Tensor in_registers(const Lengths& lengths, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  Tensor in_scratch(const Lengths& lengths);
  Tensor number(float value);

  // Each gives its result, which is in registers unless it is given.
  Tensor matmul(const Tensor& a, const Tensor& b, std::optional<Tensor> result = {});
  Tensor map(cudnnPointwiseMode_t mode, const std::vector<Tensor>& operands, std::optional<Tensor> result = {});
  Tensor reduce_rows(cudnnReduceTensorOp_t mode, const Tensor& x);
  Tensor transpose_to_bfloat16(const Tensor& x);

  /// Throws where cuDNN refuses the graph. Call it in the GPU's context.
  Planned plan(const Queue& queue, cudnnHandle_t handle) const;

  /// Where a launch finds the tensors that are in memory.
  struct Bindings {
    std::vector<int64_t> arguments;
    std::vector<std::pair<int64_t, float>> numbers;
    std::vector<std::pair<int64_t, size_t>> scratch;  // by offset
    size_t scratch_bytes = 0;
  };

 private:
  int64_t last_id_ = 0;
  Bindings bindings_;
  std::vector<Descriptor> operations_;
};

}  // namespace burnish::cuda
