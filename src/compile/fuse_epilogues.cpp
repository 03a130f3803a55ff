#include <algorithm>

#include "backend/fused_ops.h"
#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::compile {
namespace {

using namespace ir;
using backend::Epilogue;
using backend::WithEpilogue;

// A value's layout within the nearest value behind it that is not a view.
std::optional<Layout> view_layout(const Value& value, Value& base) {
  const auto* view = value.made_by<View>();
  if (view == nullptr) {
    base = value;
    return Layout::dense(value.shape());
  }
  const auto inner = view_layout(value.input(0), base);
  return inner ? view->layout(*inner) : std::nullopt;
}

// The vector that `value` repeats, if seen in `shape` it varies along the last axis alone.
Value as_bias(const Value& value, const Shape& shape) {
  Value base;
  auto layout = view_layout(value, base);
  if (layout) layout = layout->reshaped(shape);
  if (!layout || base.size() != shape.back() || (shape.back() > 1 && layout->strides.back() != 1)) return {};
  layout->strides.back() = 0;
  return layout->is_uniform() ? reshape(base, {shape.back()}) : Value();
}

// A product, and the epilogue that it has taken in so far.
struct Product {
  NodePtr node;
  OpPtr op;
  Epilogue epilogue;
  Values inputs;

  const Shape& shape() const { return node->types()[0].shape; }
  bool is_open() const { return epilogue.limit == Epilogue::Limit::None; }

  // A weight gradient or a scatter can be added to something, and no more.
  bool only_accumulates() const {
    const auto* convolution = dynamic_cast<const Convolution*>(op.get());
    return convolution != nullptr ? convolution->direction == Convolution::Direction::ToWeights
                                  : dynamic_cast<const Scatter*>(op.get()) != nullptr;
  }

  bool add(const Value& other) {
    if (!is_open() || epilogue.addend) return false;
    if (const Value bias = epilogue.bias || only_accumulates() ? Value() : as_bias(other, shape())) {
      inputs.push_back(bias);
      return epilogue.bias = true;
    }
    Value base;
    const auto layout = view_layout(other, base);
    if (layout && !layout->is_dense()) return false;
    inputs.push_back(reshape(other, shape()));
    return epilogue.addend = true;
  }

  // Takes arithmetic with a fixed number for each channel into fixed filters and their bias, as a batch norm needs.
  bool fold(Fn fn, const Value& other) {
    const auto* convolution = dynamic_cast<const Convolution*>(op.get());
    const auto is_fixed = [](const Value& x) { return x.node()->is_static(); };
    if (convolution == nullptr || convolution->direction != Convolution::Direction::Forward || !is_open() ||
        epilogue.addend || !is_fixed(other) || !std::all_of(inputs.begin() + 1, inputs.end(), is_fixed))
      return false;
    const Value numbers = as_bias(other, shape());
    if (!numbers) return false;
    if (fn == Fn::Mul) inputs[1] = inputs[1] * numbers;
    if (epilogue.bias) {
      inputs.back() = map(fn, {inputs.back(), numbers});
    } else if (fn != Fn::Mul) {
      inputs.push_back(fn == Fn::Sub ? -numbers : numbers);
      epilogue.bias = true;
    }
    return true;
  }

  bool limit(Epilogue::Limit kind, const Values& operands) {
    const auto low = uniform_value(operands[operands.size() - 2]);
    const auto high = uniform_value(operands.back());
    if (!is_open() || only_accumulates() || !low || !high || !(*low <= *high)) return false;
    if (kind == Epilogue::Limit::Gate) inputs.push_back(reshape(operands[1], shape()));
    epilogue.limit = kind;
    epilogue.low = static_cast<float>(*low);
    epilogue.high = static_cast<float>(*high);
    return true;
  }
};

class Fuser {
 public:
  Fuser(const Values& outputs, const backend::Backend& backend) : users_(users_in(outputs)), backend_(backend) {}

  Values operator()(const NodePtr& node, const Values& inputs) const {
    const auto* op = node->as<Elementwise>();
    if (op == nullptr || node->is_static()) return {};
    const size_t candidates = op->fn == Fn::Add || op->fn == Fn::Mul ? 2 : 1;
    const bool may_fold = backend_.device() == nullptr && (candidates == 2 || op->fn == Fn::Sub);
    for (size_t position = 0; position < candidates; ++position) {
      auto product = sole_product(node->inputs()[position], inputs[position]);
      if (!product) continue;
      if ((may_fold && product->fold(op->fn, inputs[1 - position])) ||
          (op->fn == Fn::Add && product->add(inputs[1 - position])) ||
          (op->fn == Fn::Clamp && product->limit(Epilogue::Limit::Clamp, inputs)) ||
          (op->fn == Fn::Gate && product->limit(Epilogue::Limit::Gate, inputs))) {
        if (!backend_.takes_epilogue(*product->op, product->epilogue)) continue;
        const OriginScope scope(*product->node);
        return {reshape(make<WithEpilogue>(product->inputs, product->op, product->epilogue), node->types()[0].shape)};
      }
    }
    return {};
  }

 private:
  // The product behind an operand, if nothing else reads it. `old` is the operand as it was before this pass.
  std::optional<Product> sole_product(Value old, Value value) const {
    for (;; old = old.input(0)) {
      if (users_.at(old).size() != 1) return std::nullopt;
      if (old.made_by<Reshape>() == nullptr) break;
    }
    while (value.made_by<Reshape>() != nullptr) value = value.input(0);
    const NodePtr& node = value.node();
    if (const auto* fused = node->as<WithEpilogue>()) {
      return Product{node, fused->product, fused->epilogue, node->inputs()};
    }
    const auto* scatter = node->as<Scatter>();
    const bool is_product = node->as<MatMul>() != nullptr || node->as<Convolution>() != nullptr ||
                            (scatter != nullptr && scatter->fn == Fn::Add);
    if (!is_product || value.dtype() != DType::Float32 || node->is_static() || !backend_.is_tuned(*node))
      return std::nullopt;
    return Product{node, node->shared_op(), {}, node->inputs()};
  }

  Users users_;
  const backend::Backend& backend_;
};

}  // namespace

ir::Values fuse_epilogues(const ir::Values& outputs, const backend::Backend& backend) {
  return ir::rewrite(outputs, Fuser(outputs, backend));
}

}  // namespace burnish::compile
