#pragma once

#include <array>
#include <limits>

#include "graph/elementwise.h"

// The ops that the compiler makes for back ends. Each decomposes into what it replaced, which is how it is checked.
namespace burnish::backend {

/// A dense copy of a view.
class Copy final : public ir::Op {
 public:
  std::string_view name() const override { return "Copy"; }
  Types infer(const Types& inputs) const override { return inputs; }
  ir::Values decompose(const ir::Values& inputs) const override { return inputs; }
};

/// A straight-line program of element-wise functions and conversions, whose result is that of its last instruction.
class FusedMap final : public ir::Op {
 public:
  struct Instruction {
    std::optional<ir::Fn> fn;  // absent for a conversion to `dtype`
    DType dtype;               // of the result

    /// The operands are numbered first, and then the instructions.
    std::vector<size_t> sources;
  };

  explicit FusedMap(std::vector<Instruction> program) : program(std::move(program)) {}
  std::string_view name() const override { return "Map"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override { return {{program.back().dtype, inputs[0].shape}}; }
  ir::Values decompose(const ir::Values& inputs) const override;

  const std::vector<Instruction> program;
};

/// What follows a product while its result is still in registers: add a bias along the last axis, add a tensor, and
/// then either clamp to the bounds, or keep only the elements at which another tensor lies strictly within them.
struct Epilogue {
  enum class Limit : uint8_t { None, Clamp, Gate };

  bool bias = false, addend = false;
  Limit limit = Limit::None;
  float low = -std::numeric_limits<float>::infinity(), high = std::numeric_limits<float>::infinity();

  // These operands follow the product's own two, where they are present.
  static constexpr size_t kBiasPosition = 2;
  size_t addend_position() const { return kBiasPosition + (bias ? 1 : 0); }
  size_t gate_position() const { return addend_position() + (addend ? 1 : 0); }
};

/// A MatMul, a Convolution or a summing Scatter, with an epilogue.
class WithEpilogue final : public ir::Op {
 public:
  WithEpilogue(ir::OpPtr product, const Epilogue& epilogue) : product(std::move(product)), epilogue(epilogue) {}
  std::string_view name() const override { return product->name(); }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override { return product->infer({inputs[0], inputs[1]}); }
  ir::Values decompose(const ir::Values& inputs) const override;

  const ir::OpPtr product;
  const Epilogue epilogue;
};

}  // namespace burnish::backend
