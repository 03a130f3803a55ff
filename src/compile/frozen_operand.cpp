#include "compile/frozen_operand.h"

#include "graph/builder.h"
#include "ops/block_quantization.h"

namespace burnish::compile {
namespace {

using namespace ir;

// Scales or zero points, each of which serves a block of a matrix.
struct EntryGrid {
  Value entries;
  int64_t row_block, column_block;
};

// DequantizeLinear broadcasts them, or repeats each over a block of one axis.
std::optional<EntryGrid> grid_behind(Value x) {
  const Shape whole = x.shape();
  if (x.made_by<Broadcast>() != nullptr) {
    const Value& entries = x.input(0);
    return EntryGrid{entries, entries.dim(0) == 1 ? whole[0] : 1, entries.dim(1) == 1 ? whole[1] : 1};
  }
  if (const auto* cut = x.made_by<Slice>(); cut != nullptr && cut->region == Region::whole(whole)) x = x.input(0);
  if (x.made_by<Reshape>() == nullptr || x.input(0).made_by<Broadcast>() == nullptr || x.input(0).rank() != 3)
    return std::nullopt;
  const Shape& blocks = x.input(0).shape();
  const Value& entries = x.input(0).input(0);
  if (entries.shape() == Shape{blocks[0], 1, whole[1]} && x.shape() == Shape{blocks[0] * blocks[1], whole[1]})
    return EntryGrid{squeeze(entries, 1), blocks[1], 1};
  if (entries.shape() == Shape{whole[0], blocks[1], 1} && x.shape() == Shape{whole[0], blocks[1] * blocks[2]})
    return EntryGrid{squeeze(entries, 2), 1, blocks[2]};
  return std::nullopt;
}

bool is_stored(Value x) {
  while (x.made_by<Reshape>() != nullptr) x = x.input(0);
  return x.made_by<Constant>() != nullptr;
}

// (convert(levels) - zero points) * scales, where a zero or a one may have been left out.
std::optional<FrozenOperand> dequantized_operand(Value x) {
  const Shape shape = x.shape();
  const auto take_grid = [&](Fn fn, double absent) {
    if (!is(x, fn)) return std::optional(EntryGrid{full({DType::Float32, {1, 1}}, absent), shape[0], shape[1]});
    const Value grid = x.input(1);
    x = Value(x.input(0));
    return grid_behind(grid);
  };
  std::optional<EntryGrid> scales = take_grid(Fn::Mul, 1);
  std::optional<EntryGrid> zero_points = take_grid(Fn::Sub, 0);
  if (!scales || !zero_points || x.made_by<Convert>() == nullptr) return std::nullopt;
  const Value& levels = x.input(0);
  if (!is_integer(levels.dtype()) || size_of(levels.dtype()) != 1 || !is_stored(levels)) return std::nullopt;
  const EntryGrid& finest = scales->entries.size() > 1 ? *scales : *zero_points;
  if (zero_points->entries.size() > 1 &&
      (zero_points->row_block != finest.row_block || zero_points->column_block != finest.column_block))
    return std::nullopt;
  return FrozenOperand{{shape[0], shape[1], finest.row_block, finest.column_block},
                       {levels, broadcast_to(scales->entries, finest.entries.shape()),
                        broadcast_to(zero_points->entries, finest.entries.shape())}};
}

}  // namespace

std::optional<FrozenOperand> FrozenOperand::behind(const ir::Value& matrix) {
  if (!matrix.node()->is_static() || matrix.rank() != 2 || matrix.dtype() != DType::Float32) return std::nullopt;
  if (matrix.made_by<Transpose>() != nullptr) {
    std::optional<FrozenOperand> operand = behind(matrix.input(0));
    if (operand) operand->format.is_transposed = !operand->format.is_transposed;
    return operand;
  }
  const int64_t rows = matrix.dim(0), columns = matrix.dim(1);
  if (const auto* blocks = matrix.made_by<DequantizeBlocks>()) {
    if (blocks->format.bits < 4) return std::nullopt;
    return FrozenOperand{{rows, columns, 1, blocks->format.block, blocks->format.bits == 4}, matrix.node()->inputs()};
  }
  const Value& floats =
      matrix.made_by<Convert>() != nullptr && is_half(matrix.input(0).dtype()) ? matrix.input(0) : matrix;
  if (!is_stored(floats)) return dequantized_operand(matrix);
  const Value unused = zeros({DType::Float32, {1, 1}});
  return FrozenOperand{{rows, columns, rows, columns}, {floats, unused, unused}};
}

ir::Value FrozenOperand::rows_at(const ir::Value& indices) const {
  const Value rows = reshape(indices, {indices.size()});
  FrozenFormat gathered = format;
  gathered.rows = rows.size();
  gathered.row_block = stored[1].dim(0) == 1 ? gathered.rows : 1;
  Values parts = stored;
  parts[0] = gather(stored[0], rows, 0);
  for (size_t grid = 1; grid < parts.size() && stored[1].dim(0) > 1; ++grid)
    parts[grid] = gather(stored[grid], wrap_index(rows, format.rows) / static_cast<double>(format.row_block), 0);
  Shape shape = indices.shape();
  shape.push_back(format.columns);
  return reshape(widen_frozen(gathered, parts), shape);
}

}  // namespace burnish::compile
