#include <unordered_set>

#include "backend/weights_held_once.h"
#include "compile/frozen_operand.h"
#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/block_quantization.h"
#include "ops/vocabulary_loss.h"

namespace burnish::compile {
namespace {

using namespace ir;

// Up to this, a product is quicker from weights that are rearranged or widened once.
constexpr int64_t kFewRows = 256;

// The matrix that a node multiplies by or looks up in, if it is frozen and large enough to matter.
std::optional<FrozenOperand> frozen_operand_of(const Node& node, const Values& inputs) {
  constexpr int64_t kFewestElements = 1 << 16;
  const auto* loss = node.as<VocabularyLoss>();
  const auto* lookup = node.as<Gather>();
  const bool is_product = node.as<MatMul>() != nullptr || (loss != nullptr && !loss->gives_weights);
  if (node.is_static() || node.types()[0].size() == 0 || !(is_product || (lookup != nullptr && lookup->axis == 0)))
    return std::nullopt;
  const Value& matrix = inputs[is_product ? 1 : 0];
  auto operand = matrix.size() >= kFewestElements ? FrozenOperand::behind(matrix) : std::nullopt;
  if (operand && ((loss == nullptr && !operand->is_narrow()) || (!is_product && operand->format.is_transposed)))
    return std::nullopt;
  return operand;
}

// A model's weights are worth the time that it takes to widen them again only if they are many.
bool has_many_narrow_weights(const Values& outputs) {
  constexpr int64_t kManyElements = 16 << 20;
  int64_t elements = 0;
  std::unordered_set<Value> seen;
  for (const NodePtr& node : topological_order(outputs)) {
    const auto operand = node->as<MatMul>() != nullptr ? frozen_operand_of(*node, node->inputs()) : std::nullopt;
    if (operand && seen.insert(operand->stored[0]).second) elements += node->inputs()[1].size();
  }
  return elements >= kManyElements;
}

}  // namespace

ir::Values keep_weights_narrow(const ir::Values& outputs, const backend::Backend& backend) {
  const bool holds_once = backend::WeightsHeldOnce::applies();
  std::optional<bool> has_many;
  return rewrite(outputs, [&](const NodePtr& node, const Values& inputs) -> Values {
    const std::optional<FrozenOperand> weights = frozen_operand_of(*node, inputs);
    if (!weights) return {};
    if (node->as<Gather>() != nullptr) return {weights->rows_at(inputs[1])};
    Values operands = weights->stored;
    operands.push_back(inputs[0]);
    Values results;
    if (const auto* loss = node->as<VocabularyLoss>()) {
      operands.insert(operands.end(), inputs.begin() + VocabularyLoss::kBias, inputs.end());
      results = ir::apply(std::make_shared<const FrozenVocabularyLoss>(weights->format, loss->ignored), operands);
    } else {
      if (!holds_once && inputs[0].dim(0) <= kFewRows) return {};
      if (!holds_once && !has_many) has_many = has_many_narrow_weights(outputs);
      if (!holds_once && !*has_many) return {};
      results = {make<TimesFrozen>(operands, weights->format)};
    }
    return backend.is_tuned(*results[0].node()) ? results : Values();
  });
}

ir::Values keep_levels_packed(const ir::Values& outputs, const backend::Backend& backend) {
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    if (node->as<ir::MatMul>() == nullptr || inputs[0].rank() != 2 || inputs[0].dim(0) > kFewRows ||
        inputs[0].node()->is_static() || !inputs[1].node()->is_static())
      return {};
    const ir::Value weights = ir::matrix_transpose(inputs[1]);
    const auto* blocks = weights.made_by<ir::DequantizeBlocks>();
    if (blocks == nullptr) return {};
    const ir::Value product =
        ir::make<ir::TimesBlocks>({inputs[0], weights.input(0), weights.input(1), weights.input(2)}, blocks->format);
    return backend.is_tuned(*product.node()) ? ir::Values{product} : ir::Values{};
  });
}

}  // namespace burnish::compile
