#include <algorithm>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/vocabulary_loss.h"

namespace burnish::compile {
namespace {

using namespace ir;

bool is_row_for_all(const Value& x) {
  return x.made_by<Broadcast>() != nullptr && x.input(0).size() == x.dim(-1) && x.input(0).dim(-1) == x.dim(-1);
}

Values with_last_layer(const CrossEntropy& loss, Value logits, const Value& labels) {
  const int64_t classes = logits.dim(-1);
  Value bias;
  while (logits.made_by<MatMul>() == nullptr) {
    if (is(logits, Fn::Add) && !bias && (is_row_for_all(logits.input(0)) || is_row_for_all(logits.input(1)))) {
      const size_t side = is_row_for_all(logits.input(1)) ? 1 : 0;
      bias = reshape(logits.input(side).input(0), {classes});
      logits = logits.input(1 - side);
    } else if (logits.made_by<Reshape>() != nullptr && logits.input(0).rank() > 0 &&
               logits.input(0).dim(-1) == classes) {
      logits = logits.input(0);
    } else {
      return {};
    }
  }
  if (logits.rank() != 2 || logits.dtype() != DType::Float32 || logits.input(0).size() == 0) return {};
  const Values operands{logits.input(0), logits.input(1), bias ? bias : zeros({DType::Float32, {classes}}),
                        reshape(labels, {labels.size()})};
  return {reshape(make<VocabularyLoss>(operands, loss.ignored), labels.shape())};
}

}  // namespace

ir::Values fuse_vocabulary_loss(const ir::Values& outputs) {
  return rewrite(outputs, [](const NodePtr& node, const Values& inputs) {
    const auto* loss = node->as<CrossEntropy>();
    return loss != nullptr ? with_last_layer(*loss, inputs[0], inputs[1]) : Values();
  });
}

ir::Values take_losses_from_backward(const ir::Values& outputs) {
  const std::vector<NodePtr> order = topological_order(outputs);
  Values from;
  Values to;
  for (const NodePtr& backward : order) {
    if (backward->as<VocabularyLoss>() == nullptr || backward->inputs().size() == VocabularyLoss::kCotangent) continue;
    const Values operands = part(backward->inputs(), 0, VocabularyLoss::kCotangent);
    const auto is_forward = [&](const NodePtr& node) {
      const auto* op = node->as<VocabularyLoss>();
      return op != nullptr && node->inputs() == operands && op->ignored == backward->as<VocabularyLoss>()->ignored;
    };
    const auto is_loss = [](const NodePtr& node) { return node->as<VocabularyLoss>() != nullptr; };
    const auto forward = std::ranges::find_if(order, is_forward);
    if (forward == order.end() || std::ranges::any_of(topological_order(backward->inputs()), is_loss)) continue;
    from.emplace_back(*forward, 0);
    to.emplace_back(backward, 0);
  }
  return from.empty() ? outputs : substitute(outputs, from, to);
}

}  // namespace burnish::compile
