#pragma once

#include "graph/node.h"

// Products with a constant matrix in the form that its file has, for a back end that widens a part of it at a time.
// The matrix is three operands: its elements, and a grid of float32 scales and one of zero points. Elements that are
// floats ignore the grids. Whole numbers stand for (element - zero point) * scale.
namespace burnish::ir {

struct FrozenFormat {
  int64_t rows = 0, columns = 0;

  /// The part of the matrix that one entry of the grids serves.
  int64_t row_block = 1, column_block = 1;

  /// Each byte holds two elements, the low bits first. A row may have more bytes than it needs.
  bool has_nibbles = false;

  /// The product is with the matrix's transpose.
  bool is_transposed = false;

  int64_t depth() const { return is_transposed ? columns : rows; }
  int64_t outputs() const { return is_transposed ? rows : columns; }
  std::string text() const;
};

/// From (elements, scales, zero points): the float32 matrix [depth, outputs].
Value widen_frozen(const FrozenFormat& format, const Values& stored);

/// (the matrix, x [m, depth]) -> [m, outputs].
class TimesFrozen final : public Op {
 public:
  enum Position : uint8_t { kElements, kScales, kZeroPoints, kInput };

  explicit TimesFrozen(const FrozenFormat& format) : format(format) {}
  std::string_view name() const override { return "TimesFrozen"; }
  std::string attributes() const override { return format.text(); }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  const FrozenFormat format;
};

/// A VocabularyLoss that gives no cotangent of its weights. Its operands follow the matrix.
class FrozenVocabularyLoss final : public Op {
 public:
  enum Position : uint8_t { kFeatures = TimesFrozen::kInput, kBias, kLabels, kCotangent };

  FrozenVocabularyLoss(const FrozenFormat& format, int64_t ignored) : format(format), ignored(ignored) {}
  std::string_view name() const override { return "VocabularyLoss"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  const FrozenFormat format;
  const int64_t ignored;
};

}  // namespace burnish::ir
