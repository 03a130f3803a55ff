#include "ops/vocabulary_loss.h"

#include <fmt/format.h>

#include "graph/builder.h"
#include "ops/losses.h"
#include "ops/softmax.h"

namespace burnish::ir {

Values CrossEntropy::decompose(const Values& inputs) const {
  return {negative_log_likelihood(log_softmax(inputs[0], -1), inputs[1], {.ignore_index = ignored}).each};
}

std::string VocabularyLoss::attributes() const {
  return fmt::format("{}{}", ignored, gives_weights ? " with weights" : "");
}

Types VocabularyLoss::infer(const Types& inputs) const {
  const Type& weights = inputs[kWeights];
  Types types{{weights.dtype, inputs[kLabels].shape}};
  if (inputs.size() > kCotangent) types.push_back(inputs[kFeatures]);
  if (gives_weights) types.insert(types.end(), {{weights.dtype, {weights.shape[1], weights.shape[0]}}, inputs[kBias]});
  return types;
}

Values VocabularyLoss::decompose(const Values& inputs) const {
  const Value& labels = inputs[kLabels];
  const Value logits = matmul(inputs[kFeatures], inputs[kWeights]) + inputs[kBias];
  Values results{make<CrossEntropy>({logits, labels}, ignored)};
  if (inputs.size() == kCotangent) return results;
  const Value is_ignored = equal(labels, static_cast<double>(ignored));
  const Value truth = one_hot(wrap_index(select(is_ignored, 0, labels), logits.dim(1)), logits.dim(1));
  const Value dlogits = scale(expand_dims(select(is_ignored, 0, inputs[kCotangent]), 1),
                              softmax(logits, -1) - convert(truth, logits.dtype()));
  results.push_back(matmul(dlogits, matrix_transpose(inputs[kWeights])));
  if (gives_weights)
    results.insert(results.end(), {matmul(matrix_transpose(dlogits), inputs[kFeatures]), sum(dlogits, {0})});
  return results;
}

Values VocabularyLoss::backward(const Values& inputs, const Values&, const std::vector<bool>& wanted,
                                const Values& cotangents) const {
  if (inputs.size() > kCotangent) return {};
  Values operands = inputs;
  operands.push_back(cotangents[0]);
  const bool trains = wanted[kWeights] || wanted[kBias];
  const Values results = ir::apply(std::make_shared<const VocabularyLoss>(ignored, trains), operands);
  if (!trains) return {results[1], {}, {}, {}};
  return {results[1], matrix_transpose(results[2]), results[3], {}};
}

}  // namespace burnish::ir
