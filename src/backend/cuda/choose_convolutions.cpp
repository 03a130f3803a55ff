#include <algorithm>

#include "backend/cuda/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::cuda {
namespace {

using namespace ir;
using enum Convolution::Direction;

bool is_pointwise(const ConvGeometry& geometry) {
  const Window plain = Window::of(Shape(geometry.window.rank(), 1));
  return geometry.groups == 1 && geometry.window.size == plain.size && geometry.window.strides == plain.strides &&
         geometry.window.pad_before == plain.pad_before && geometry.window.pad_after == plain.pad_after;
}

Value as_product(const Convolution& op, const Values& inputs, const Shape& shape) {
  const auto matrix = [](const Value& x) { return reshape(x, {-1, x.dim(-1)}); };
  const Value a = matrix(inputs[0]);
  const Value b = matrix(inputs[1]);
  return reshape(
      matmul(op.direction == ToWeights ? matrix_transpose(a) : a, op.direction == ToInput ? matrix_transpose(b) : b),
      shape);
}

Value by_library(const Convolution& op, const Values& inputs) {
  if (op.direction != ToWeights) return make<LibraryConvolution>({inputs[0], move_axis(inputs[1], -1, 0)}, op);
  // A dense gradient lets all of an optimizer's maps share a launch.
  return make<backend::Copy>({move_axis(make<LibraryConvolution>(inputs, op), 0, -1)});
}

// cuDNN pads both ends of an axis alike. Where that would give another shape, x is padded here instead.
Value evenly_padded(const Convolution& op, Values inputs) {
  const ConvGeometry& geometry = op.geometry;
  Window window = geometry.window;
  Region region = Region::whole(geometry.x);
  Shape padded = geometry.x;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t room = geometry.x[axis + 1] + 2 * window.pad_before[axis] - window.extent(axis);
    if (room < 0 || room / window.strides[axis] + 1 != geometry.y[axis + 1]) {
      const int64_t shared = std::min(window.pad_before[axis], window.pad_after[axis]);
      region.starts[axis + 1] = window.pad_before[axis] - shared;
      padded[axis + 1] += window.pad_before[axis] + window.pad_after[axis] - 2 * shared;
      window.pad_before[axis] = shared;
    }
    window.pad_after[axis] = window.pad_before[axis];
  }
  const Convolution even(op.direction, ConvGeometry(padded, geometry.w, window, geometry.groups));
  if (op.direction == ToInput) return slice(by_library(even, inputs), region);
  inputs[0] = embed(inputs[0], region, padded);
  return by_library(even, inputs);
}

}  // namespace

Values choose_convolutions(const Values& outputs) {
  return rewrite(outputs, [](const NodePtr& node, const Values& inputs) -> Values {
    const auto* op = node->as<Convolution>();
    if (op == nullptr || node->is_static() || inputs[0].dtype() != DType::Float32) return {};
    if (inputs[0].size() == 0 || inputs[1].size() == 0 || node->types()[0].size() == 0) return {};
    if (is_pointwise(op->geometry)) return {as_product(*op, inputs, node->types()[0].shape)};
    if ((is_depthwise(op->geometry) && op->geometry.groups > 1) || op->geometry.window.rank() > 3) return {};
    return {evenly_padded(*op, inputs)};
  });
}

}  // namespace burnish::cuda
