#pragma once

#include "graph/node.h"

// A matrix of a few bits a weight, as ONNX Runtime's MatMulNBits stores it. It is three operands, each with a row for
// each output: the levels, packed into bytes with the low bits first; and for each block a scale and a zero point.
namespace burnish::ir {

struct BlockFormat {
  int64_t bits = 4;
  int64_t block = 32;

  /// The matrix's inputs. Its rows are padded to whole blocks.
  int64_t depth = 0;

  /// The file lets a product round its other operand to 16 bits or fewer.
  bool may_round = false;

  int64_t blocks() const { return ceil_div(depth, block); }
  std::string text() const;
};

/// (levels, scales, zero points) -> [outputs, depth], in the scales' dtype.
class DequantizeBlocks final : public Op {
 public:
  explicit DequantizeBlocks(const BlockFormat& format) : format(format) {}
  std::string_view name() const override { return "DequantizeBlocks"; }
  std::string attributes() const override { return format.text(); }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  const BlockFormat format;
};

/// (x [m, depth], levels, scales, zero points) -> [m, outputs], for a back end that reads the levels as they are.
class TimesBlocks final : public Op {
 public:
  explicit TimesBlocks(const BlockFormat& format) : format(format) {}
  std::string_view name() const override { return "MatMulNBits"; }
  std::string attributes() const override { return format.text(); }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  const BlockFormat format;
};

/// With a new last axis: the fields of each byte, the low bits first.
Value bit_fields(const Value& bytes, int64_t bits);

}  // namespace burnish::ir
