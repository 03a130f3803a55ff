#include "ops/frozen_matrix.h"

#include <fmt/format.h>

#include "graph/builder.h"
#include "ops/block_quantization.h"
#include "ops/vocabulary_loss.h"

namespace burnish::ir {
namespace {

Value entry_for_each_element(const Value& grid, const FrozenFormat& format) {
  const Shape blocks{grid.dim(0), format.row_block, grid.dim(1), format.column_block};
  const Value repeated = reshape(broadcast_to(reshape(grid, {blocks[0], 1, blocks[2], 1}), blocks),
                                 {blocks[0] * blocks[1], blocks[2] * blocks[3]});
  return slice(slice(repeated, 0, 0, format.rows), 1, 0, format.columns);
}

}  // namespace

std::string FrozenFormat::text() const {
  return fmt::format("{}x{} in blocks of {}x{}{}{}", rows, columns, row_block, column_block,
                     has_nibbles ? ", nibbles" : "", is_transposed ? ", transposed" : "");
}

Value widen_frozen(const FrozenFormat& format, const Values& stored) {
  using enum TimesFrozen::Position;
  Value matrix = stored[kElements];
  if (format.has_nibbles) matrix = reshape(bit_fields(matrix, 4), {format.rows, -1});
  matrix = convert(slice(matrix, 1, 0, format.columns), DType::Float32);
  if (!is_float(stored[kElements].dtype())) {
    matrix = (matrix - entry_for_each_element(stored[kZeroPoints], format)) *
             entry_for_each_element(stored[kScales], format);
  }
  return format.is_transposed ? matrix_transpose(matrix) : matrix;
}

Types TimesFrozen::infer(const Types& inputs) const {
  return {{DType::Float32, {inputs[kInput].shape[0], format.outputs()}}};
}

Values TimesFrozen::decompose(const Values& inputs) const {
  return {matmul(inputs[kInput], widen_frozen(format, inputs))};
}

std::string FrozenVocabularyLoss::attributes() const { return fmt::format("{} of {}", ignored, format.text()); }

Types FrozenVocabularyLoss::infer(const Types& inputs) const {
  Types types{{DType::Float32, inputs[kLabels].shape}};
  if (inputs.size() > kCotangent) types.push_back(inputs[kFeatures]);
  return types;
}

Values FrozenVocabularyLoss::decompose(const Values& inputs) const {
  Values operands = part(inputs, kFeatures, inputs.size());
  operands.insert(operands.begin() + VocabularyLoss::kWeights, widen_frozen(format, inputs));
  return VocabularyLoss(ignored).decompose(operands);
}

}  // namespace burnish::ir
