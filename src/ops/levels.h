#pragma once

#include "graph/convolution.h"

// The ops of quantised inference, for a back end that computes on integers. Levels are always uint8: signed ones are
// taken plus 128, and so are their zero points.
namespace burnish::ir {

/// A number becomes the level clamp(round(number) + zero_point, low, high).
struct LevelRange {
  int zero_point = 0, low = 0, high = UINT8_MAX;

  Value levels_of(const Value& numbers) const;
  std::string text() const;
};

/// (x, a divisor, a zero point), of which the last two are scalars -> the levels of x / divisor. NaN gives the lowest.
class QuantizeToLevels final : public Op {
 public:
  explicit QuantizeToLevels(int low = 0, int high = UINT8_MAX) : low(low), high(high) {}
  std::string_view name() const override { return "Quantize"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override { return {{DType::UInt8, inputs[0].shape}}; }
  Values decompose(const Values& inputs) const override;

  const int low, high;
};

/// The exact convolution of levels with constant 8-bit weights, both less their zero points, times a scale and plus a
/// bias. The levels' zero point is a scalar, and the operands after it have an element for each output channel.
/// The result is float32, or its levels. A matrix product is a convolution with one tap.
class IntegerConvolution final : public Op {
 public:
  enum Position : uint8_t { kLevels, kWeights, kZeroPoint, kWeightZeroPoints, kScales, kBias };

  /// The sum of so many products fits in 32 bits.
  static constexpr int64_t kMostTerms = 1 << 15;

  explicit IntegerConvolution(ConvGeometry geometry, std::optional<LevelRange> range = {})
      : geometry(std::move(geometry)), range(range) {}
  std::string_view name() const override;
  std::string attributes() const override;
  Types infer(const Types&) const override { return {{range ? DType::UInt8 : DType::Float32, geometry.y}}; }
  Values decompose(const Values& inputs) const override;

  const ConvGeometry geometry;
  const std::optional<LevelRange> range;
};

/// (levels, a table of 256) -> their entries.
class LookUpLevels final : public Op {
 public:
  std::string_view name() const override { return "LookUp"; }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  Values decompose(const Values& inputs) const override;
};

/// The levels of the sum or the product of two operands, each of which stands for (level - zero_point) * scale.
class CombineLevels final : public Op {
 public:
  struct Grid {
    float scale, zero_point;
  };

  CombineLevels(bool multiplies, Grid first, Grid second, LevelRange range)
      : multiplies(multiplies), first(first), second(second), range(range) {}
  std::string_view name() const override { return multiplies ? "MulLevels" : "AddLevels"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  Values decompose(const Values& inputs) const override;

  const bool multiplies;
  const Grid first, second;
  const LevelRange range;
};

/// True if the window cannot lie wholly in the padding.
bool always_meets_input(const Window& window);

/// For such a window.
class MaxPoolLevels final : public Op {
 public:
  explicit MaxPoolLevels(Window window) : window(std::move(window)) {}
  std::string_view name() const override { return "MaxPoolLevels"; }
  std::string attributes() const override { return window.text(); }
  Types infer(const Types& inputs) const override { return {{DType::UInt8, window.output_shape(inputs[0].shape)}}; }
  Values decompose(const Values& inputs) const override;

  const Window window;
};

/// Levels [outer, rows, columns] -> their float32 sums over the rows, each level less the zero point.
class SumLevels final : public Op {
 public:
  explicit SumLevels(int zero_point) : zero_point(zero_point) {}
  std::string_view name() const override { return "SumLevels"; }
  std::string attributes() const override { return std::to_string(zero_point); }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  const int zero_point;
};

}  // namespace burnish::ir
