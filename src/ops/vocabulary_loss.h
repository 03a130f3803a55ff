#pragma once

#include "graph/node.h"

// A language model's loss, whose logits are larger than any other of its tensors.
namespace burnish::ir {

/// (logits [..., classes], int64 labels) -> each label's cross-entropy, which is zero for one that is ignored.
class CrossEntropy final : public Op {
 public:
  explicit CrossEntropy(int64_t ignored) : ignored(ignored) {}
  std::string_view name() const override { return "CrossEntropy"; }
  std::string attributes() const override { return std::to_string(ignored); }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, inputs[1].shape}}; }
  Values decompose(const Values& inputs) const override;

  const int64_t ignored;
};

/// The same of features [tokens, width] times weights [width, classes] plus a bias, for a back end that never holds all
/// of the logits, and computes none for an ignored token. Given the losses' cotangent as a fifth operand, it also gives
/// the features' cotangent, and with `gives_weights` those of the weights, as [classes, width], and of the bias.
class VocabularyLoss final : public Op {
 public:
  enum Position : uint8_t { kFeatures, kWeights, kBias, kLabels, kCotangent };

  explicit VocabularyLoss(int64_t ignored, bool gives_weights = false)
      : ignored(ignored), gives_weights(gives_weights) {}
  std::string_view name() const override { return "VocabularyLoss"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  const int64_t ignored;
  const bool gives_weights;
};

}  // namespace burnish::ir
