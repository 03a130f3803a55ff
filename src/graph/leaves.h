#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// An input of a graph.
class Parameter final : public Op {
 public:
  Parameter(Type type, std::string label) : type(std::move(type)), label(std::move(label)) {}
  std::string_view name() const override { return "Parameter"; }
  std::string attributes() const override { return label; }
  Types infer(const Types&) const override { return {type}; }

  const Type type;
  const std::string label;
};

class Constant final : public Op {
 public:
  explicit Constant(Array value) : value(std::move(value)) {}
  std::string_view name() const override { return "Constant"; }
  std::string attributes() const override;
  Types infer(const Types&) const override { return {value.type()}; }
  void evaluate(const Arrays&, const Arrays& outputs) const override { outputs[0].assign(value); }

  const Array value;
};

Value parameter(Type type, std::string label = {});
Values parameters(const Types& types);
Value constant(Array value);
Value scalar(double value, DType dtype);

/// A scalar broadcast to a shape: it takes no memory.
Value full(const Type& type, double value);
inline Value zeros(const Type& type) { return full(type, 0); }

/// 0, 1, ..., length - 1, as int64.
Value iota(int64_t length);

/// The one real number that fills `value`, if it is a scalar constant or a view of one.
std::optional<double> uniform_value(const Value& value);

}  // namespace burnish::ir
