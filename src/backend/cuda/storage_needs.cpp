#include "backend/cuda/storage_needs.h"

#include <ranges>

#include "backend/cuda/kernels.h"
#include "backend/cuda/passes.h"
#include "graph/builder.h"
#include "ops/attention.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "ops/vocabulary_loss.h"

namespace burnish::cuda {
namespace {

using namespace ir;

// What a value within a map was computed from. The later of two kinds wins.
enum class Source : uint8_t {
  Neutral,    // numbers, conditions, and vectors with an element for each channel
  Affine,     // rounded operands, by sums, neutral factors and limits
  Nonlinear,  // rounded operands, in any way
  Wide,       // a float32 tensor
};

Source source_of_operand(const Value& x, bool is_rounded) {
  if (is_rounded) return Source::Affine;
  Layout layout = placement_of(x).layout;
  if (x.dtype() == DType::Bool || layout.is_uniform()) return Source::Neutral;
  layout.strides.back() = 0;
  return x.size() > x.dim(-1) && layout.is_uniform() ? Source::Neutral : Source::Wide;
}

Source source_of_instruction(const backend::FusedMap::Instruction& instruction, const std::vector<Source>& sources) {
  if (instruction.dtype == DType::Bool) return Source::Neutral;
  const auto of = [&](size_t operand) { return sources[instruction.sources[operand]]; };
  Source widest = Source::Neutral;
  for (const size_t source : instruction.sources) widest = std::max(widest, sources[source]);
  if (widest == Source::Neutral) return widest;
  if (!instruction.fn) return Source::Wide;
  switch (*instruction.fn) {
    case Fn::Gate:
      return of(0);
    case Fn::Neg:
    case Fn::Add:
    case Fn::Sub:
    case Fn::Max:
    case Fn::Min:
    case Fn::Clamp:
    case Fn::Select:
      return widest;
    case Fn::Mul:
    case Fn::Scale:
      if (of(0) == Source::Neutral) return widest;
      [[fallthrough]];
    case Fn::Div:
      if (of(1) == Source::Neutral) return widest;
      [[fallthrough]];
    default:
      return std::max(widest, Source::Nonlinear);
  }
}

// The anchor of an Unpack is not read, and a softmax's gradient is content with the weights that the products see.
bool takes_any_form(const Node& node, size_t position) {
  const auto* gradient = node.as<SoftmaxBackward>();
  return (node.as<Unpack>() != nullptr && position + 1 == node.inputs().size()) ||
         (gradient != nullptr && !gradient->logarithm && position == 0);
}

}  // namespace

StorageRole storage_role_of(const Node& node) {
  const Op& op = node.op();
  if (const auto* map = node.as<MapGroup>()) return map->repeats == 1 ? StorageRole::Map : StorageRole::Wide;
  if (node.types().empty() || node.types()[0].dtype != DType::Float32) return StorageRole::Wide;
  if (is_one_of<View>(op)) return StorageRole::View;
  if (node.is_static() || node.types()[0].size() == 0) return StorageRole::Wide;
  if (is_one_of<backend::Copy, Concat, Embed, Gather>(op)) return StorageRole::Move;
  if (is_one_of<MatMul, Convolution, LibraryConvolution, LibraryAttention, Attention, AttentionBackward,
                VocabularyLoss>(product_of(op)))
    return StorageRole::Product;
  return is_one_of<Reduce, MaxPool, SumPool, Softmax, SoftmaxBackward, LayerNorm, LayerNormBackward, Unpack>(op)
             ? StorageRole::Mixed
             : StorageRole::Wide;
}

bool is_factor(const Node& product, size_t position) {
  if (is_one_of<Attention, AttentionBackward>(product.op()))
    return position != Attention::kFactor && position != Attention::kBias;
  const auto* attention = product.as<LibraryAttention>();
  return attention != nullptr ? position != attention->log_sum_position() : position < 2;
}

std::unordered_map<Value, StorageNeeds> storage_needs_in(const Values& outputs) {
  std::unordered_map<Value, StorageNeeds> needs;
  for (const Value& output : outputs) needs[output] = {.wide = true, .is_output = true};
  const auto order = topological_order(outputs);
  for (const NodePtr& node : order | std::views::reverse) {
    const StorageRole role = storage_role_of(*node);
    bool feeds_product = role == StorageRole::Product;
    for (const Value& result : outputs_of(node)) feeds_product = needs[result].feeds_product || feeds_product;
    const StorageNeeds own = needs[{node, 0}];
    // A gather would have its whole table converted for a few rows.
    const bool passes_on = role == StorageRole::View ||
                           (role == StorageRole::Move && own.is_only_narrow() && node->as<Gather>() == nullptr);
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (takes_any_form(*node, i)) continue;
      const bool is_narrow = role == StorageRole::Product && is_factor(*node, i);
      StorageNeeds& operand = needs[node->inputs()[i]];
      operand.narrow |= passes_on ? own.narrow : is_narrow;
      operand.wide |= passes_on ? own.wide : !is_narrow;
      operand.is_output |= passes_on && own.is_output;
      operand.feeds_product |= feeds_product;
    }
  }
  return needs;
}

// As in PyTorch's autocast, a float32 tensor makes the result float32. Unlike there, so does a nonlinear function whose
// result no product reads: a probability that is rounded to one would make a loss infinite.
std::vector<bool> rounded_results_of(const NodePtr& map, const std::function<bool(const Value&)>& is_rounded,
                                     const std::vector<StorageNeeds>& needs) {
  const MapGroup& op = *map->as<MapGroup>();
  std::vector<Source> sources;
  for (const Value& operand : map->inputs()) sources.push_back(source_of_operand(operand, is_rounded(operand)));
  for (const auto& instruction : op.program) sources.push_back(source_of_instruction(instruction, sources));
  std::vector<bool> rounded;
  for (size_t i = 0; i < op.results.size(); ++i) {
    const Source source = sources[op.results[i]];
    rounded.push_back(map->types()[i].dtype == DType::Float32 && needs[i].may_be_rounded() &&
                      (source == Source::Affine || (source == Source::Nonlinear && needs[i].narrow)));
  }
  return rounded;
}

}  // namespace burnish::cuda
