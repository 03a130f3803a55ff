#include "ops/layer_norm.h"

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {

std::string LayerNorm::attributes() const { return fmt::format("{}", epsilon); }

Types LayerNorm::infer(const Types& inputs) const {
  const Type& x = inputs[0];
  if (!is_float(x.dtype) || x.rank() == 0 || inputs[1] != Type{x.dtype, {x.shape.back()}} || inputs[2] != inputs[1]) {
    reject("cannot normalise {} with scale {} and bias {}", to_string(x), to_string(inputs[1]), to_string(inputs[2]));
  }
  Type statistic = x;
  statistic.shape.back() = 1;
  return {x, statistic, statistic};
}

Values LayerNorm::decompose(const Values& inputs) const {
  const Value centre = mean(inputs[0], {-1}, true);
  const Value centred = inputs[0] - centre;
  const Value inverse_deviation = 1 / sqrt(mean(centred * centred, {-1}, true) + epsilon);
  return {centred * inverse_deviation * inputs[1] + inputs[2], centre, inverse_deviation};
}

Values LayerNorm::backward(const Values& inputs, const Values& outputs, const std::vector<bool>&,
                           const Values& cotangents) const {
  if (cotangents[1] || cotangents[2]) return {};
  return ir::apply(std::make_shared<const LayerNormBackward>(),
                   {inputs[0], inputs[1], outputs[1], outputs[2], cotangents[0]});
}

Values LayerNormBackward::decompose(const Values& inputs) const {
  const Value& inverse_deviation = inputs[3];
  const Value& dy = inputs[4];
  const Value normal = (inputs[0] - inputs[2]) * inverse_deviation;
  const Value scaled = dy * inputs[1];
  const Value dx = (scaled - mean(scaled, {-1}, true) - normal * mean(scaled * normal, {-1}, true)) * inverse_deviation;
  const Axes rows = all_axes(dy.rank() - 1);
  return {dx, sum(dy * normal, rows), sum(dy, rows)};
}

Normalized layer_norm(const Value& x, const Value& scale, const Value& bias, double epsilon) {
  const Values results = ir::apply(std::make_shared<const LayerNorm>(epsilon), {x, scale, bias});
  return {results[0], results[1], results[2]};
}

}  // namespace burnish::ir
