#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "descriptor.h"

// Computes the operations of a cuDNN graph one after another, over tensors of four axes.
namespace simulator {
namespace {

using Position = std::array<int64_t, 4>;

struct GraphTensor {
  std::vector<int64_t> lengths, strides;
  Elements elements;
  size_t span = 1;

  // An axis of length one is broadcast.
  int64_t offset(const Position& at) const {
    int64_t total = 0;
    for (size_t axis = 0; axis < at.size(); ++axis) total += lengths[axis] == 1 ? 0 : at[axis] * strides[axis];
    return total;
  }
  float operator[](const Position& at) const { return elements[offset(at)]; }

  template <class Compute>
  void fill(const Compute& compute) const {
    for (int64_t i = 0; i < lengths[0] * lengths[1] * lengths[2] * lengths[3]; ++i) {
      const int64_t row = i / lengths[3];
      const Position at{row / lengths[2] / lengths[1], row / lengths[2] % lengths[1], row % lengths[2], i % lengths[3]};
      elements.set(offset(at), compute(at));
    }
  }
};

float pointwise(cudnnPointwiseMode_t mode, float x, float b) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_SUB:
      return x - b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    case CUDNN_POINTWISE_DIV:
      return x / b;
    case CUDNN_POINTWISE_EXP:
      return std::exp(x);
    default:
      require(mode == CUDNN_POINTWISE_LOG, "that function is not simulated");
      return std::log(x);
  }
}

class BoundGraph {
 public:
  BoundGraph(int device, const Descriptor& graph, const Descriptor& pack) : device_(device) {
    const auto ids = pack.all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto addresses = pack.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (size_t i = 0; i < ids.size(); ++i) addresses_[ids[i]] = addresses.at(i);
    for (const Descriptor* operation : graph.all<Descriptor*>(CUDNN_ATTR_OPERATIONGRAPH_OPS))
      steps_.push_back(step_of(*operation));
  }

  void run() const {
    for (const Work& step : steps_) step();
  }

 private:
  // A number from the host is read now, since it may be gone when the work runs.
  GraphTensor tensor(const Descriptor& description) {
    const auto id = description.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    const bool is_bfloat16 = description.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_BFLOAT16;
    GraphTensor result{description.all<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
                       description.all<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)};
    for (size_t axis = 0; axis < Position().size(); ++axis)
      result.span += (result.lengths.at(axis) - 1) * result.strides.at(axis);
    const bool is_virtual = description.one<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0;
    require(is_virtual != addresses_.contains(id), "just the tensors that are not virtual must have addresses");
    if (description.one<char>(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0) {
      result.elements = {owned_.try_emplace(id, 1, *static_cast<float*>(addresses_[id])).first->second.data(), false};
    } else if (is_virtual) {
      result.elements = {owned_.try_emplace(id, is_dry() ? 0 : result.span, NAN).first->second.data(), is_bfloat16};
    } else {
      result.elements = Elements::on(device_, addresses_[id], is_bfloat16, result.span,
                                     description.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
    }
    return result;
  }

  Work step_of(const Descriptor& operation) {
    const auto operand = [&](cudnnBackendAttributeName_t name) { return tensor(operation.part(name)); };
    if (operation.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      return matmul(operand(CUDNN_ATTR_OPERATION_MATMUL_ADESC), operand(CUDNN_ATTR_OPERATION_MATMUL_BDESC),
                    operand(CUDNN_ATTR_OPERATION_MATMUL_CDESC));
    }
    if (operation.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      const auto mode =
          operation.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC).one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
      return reduce_rows(mode, operand(CUDNN_ATTR_OPERATION_REDUCTION_XDESC),
                         operand(CUDNN_ATTR_OPERATION_REDUCTION_YDESC));
    }
    if (operation.type == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR) {
      return [x = operand(CUDNN_ATTR_OPERATION_RESHAPE_XDESC), y = operand(CUDNN_ATTR_OPERATION_RESHAPE_YDESC)] {
        require(x.span == y.span, "a reshape changes the size");
        y.fill([&](const Position& at) { return x.elements[y.offset(at)]; });
      };
    }
    const auto mode = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
                          .one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    const bool is_unary = mode == CUDNN_POINTWISE_EXP || mode == CUDNN_POINTWISE_LOG;
    return [mode, x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC), y = operand(CUDNN_ATTR_OPERATION_POINTWISE_YDESC),
            b = operand(is_unary ? CUDNN_ATTR_OPERATION_POINTWISE_XDESC : CUDNN_ATTR_OPERATION_POINTWISE_BDESC)] {
      y.fill([&](const Position& at) { return pointwise(mode, x[at], b[at]); });
    };
  }

  static Work matmul(const GraphTensor& a, const GraphTensor& b, const GraphTensor& c) {
    require(a.lengths[3] == b.lengths[2] && c.lengths[2] == a.lengths[2] && c.lengths[3] == b.lengths[3],
            "the shapes do not agree");
    return [=] {
      c.fill([&](const Position& at) {
        float total = 0;
        for (int64_t k = 0; k < a.lengths[3]; ++k) total += a[{at[0], at[1], at[2], k}] * b[{at[0], at[1], k, at[3]}];
        return total;
      });
    };
  }

  static Work reduce_rows(cudnnReduceTensorOp_t mode, const GraphTensor& x, const GraphTensor& y) {
    require(y.lengths[3] == 1 && (mode == CUDNN_REDUCE_TENSOR_ADD || mode == CUDNN_REDUCE_TENSOR_MAX),
            "that reduction is not simulated");
    return [=] {
      y.fill([&](Position at) {
        float total = x[at];
        while (++at[3] < x.lengths[3]) total = mode == CUDNN_REDUCE_TENSOR_ADD ? total + x[at] : std::max(total, x[at]);
        return total;
      });
    };
  }

  int device_;
  std::map<int64_t, void*> addresses_;
  std::map<int64_t, std::vector<float>> owned_;
  std::vector<Work> steps_;
};

}  // namespace

Work bind_graph(int device, const Descriptor& graph, const Descriptor& variant_pack) {
  return [bound = std::make_shared<BoundGraph>(device, graph, variant_pack)] { bound->run(); };
}

}  // namespace simulator
