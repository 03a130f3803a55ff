#pragma once

#include "graph/linear.h"
#include "graph/window.h"

namespace burnish::ir {

/// The three tensors of a convolution: x [batch, spatial..., in], w [window..., in / groups, out] and
/// y [batch, spatial..., out].
struct ConvGeometry {
  ConvGeometry(Shape x, Shape w, Window window, int64_t groups);

  Shape x, w, y;
  Window window;
  int64_t groups;
};

/// Computes any one of the three tensors from the other two, so its adjoints are itself in other directions.
class Convolution final : public BilinearOp {
 public:
  enum class Direction : uint8_t {
    Forward,    // (x, w) -> y
    ToInput,    // (y, w) -> x
    ToWeights,  // (x, y) -> w
  };

  Convolution(Direction direction, ConvGeometry geometry) : direction(direction), geometry(std::move(geometry)) {}
  std::string_view name() const override;
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(size_t position, const Value& other, const Value& cotangent) const override;

  const Direction direction;
  const ConvGeometry geometry;
};

/// Channels last, with the layouts of ConvGeometry.
Value convolution(const Value& x, const Value& w, const Window& window, int64_t groups = 1);

/// The adjoint of `convolution` from a tensor of `x_shape`: what ONNX calls ConvTranspose.
Value transposed_convolution(const Value& y, const Value& w, const Shape& x_shape, const Window& window,
                             int64_t groups = 1);

}  // namespace burnish::ir
