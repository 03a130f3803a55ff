#include "ops/attention.h"

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/softmax.h"

namespace burnish::ir {
namespace {

Value attention_weights(const Values& x, bool guarded) {
  using enum Attention::Position;
  return make<Softmax>({matmul(x[kQueries], x[kKeys]) * x[kFactor] + x[kBias]}, false, guarded);
}

}  // namespace

Types Attention::infer(const Types& inputs) const {
  const Type scores = MatMul().infer({inputs[kQueries], inputs[kKeys]})[0];
  if (inputs[kFactor] != scores || inputs[kBias] != scores)
    fail("scores of {} cannot take a bias of {}", to_string(scores), to_string(inputs[kBias]));
  return MatMul().infer({scores, inputs[kValues]});
}

Values Attention::decompose(const Values& inputs) const {
  return {matmul(attention_weights(inputs, guarded), inputs[kValues])};
}

Values Attention::backward(const Values& inputs, const Values&, const std::vector<bool>& wanted,
                           const Values& cotangents) const {
  if (wanted[kFactor]) return {};
  Values operands = inputs;
  operands.push_back(cotangents[0]);
  const Values results = ir::apply(std::make_shared<const AttentionBackward>(guarded, wanted[kBias]), operands);
  return {results[0], matrix_transpose(results[1]), results[2], {}, wanted[kBias] ? results[3] : Value()};
}

std::string AttentionBackward::attributes() const {
  return fmt::format("{}{}", guarded ? "guarded" : "", gives_bias ? " with bias" : "");
}

Types AttentionBackward::infer(const Types& inputs) const {
  using enum Attention::Position;
  Types types{inputs[kQueries], inputs[kKeys], inputs[kValues]};
  std::swap(types[1].shape.end()[-1], types[1].shape.end()[-2]);
  if (gives_bias) types.push_back(inputs[kBias]);
  return types;
}

Values AttentionBackward::decompose(const Values& inputs) const {
  using enum Attention::Position;
  const Value& dy = inputs[kOperands];
  const Value weights = attention_weights(inputs, guarded);
  const Value dbias = make<SoftmaxBackward>({weights, matmul(dy, matrix_transpose(inputs[kValues]))}, false);
  const Value dscores = dbias * inputs[kFactor];
  Values results{matmul(dscores, matrix_transpose(inputs[kKeys])), matmul(matrix_transpose(dscores), inputs[kQueries]),
                 matmul(matrix_transpose(weights), dy)};
  if (gives_bias) results.push_back(dbias);
  return results;
}

}  // namespace burnish::ir
