#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// A uint64 scalar key -> float32 numbers, uniform in the open interval (0, 1).
/// Each is a hash of the key, the stream and its own position, so there is no state and no order of drawing.
/// With a vector of keys, each draws an equal share of the numbers in turn, so that a sample's need no other sample.
class RandomUniform final : public Op {
 public:
  RandomUniform(uint64_t stream, Shape shape) : stream(stream), shape(std::move(shape)) {}
  std::string_view name() const override { return "RandomUniform"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;

  const uint64_t stream;
  const Shape shape;
};

// Draws with one key are independent if their streams differ.
Value random_uniform(const Value& key, uint64_t stream, const Shape& shape);
Value random_normal(const Value& key, uint64_t stream, const Shape& shape);

}  // namespace burnish::ir
