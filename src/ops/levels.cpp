#include "ops/levels.h"

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {
namespace {

Value saturated(const Value& whole, int low, int high) {
  return convert(select(is_nan(whole), low, clamp(whole, low, high)), DType::UInt8);
}

}  // namespace

Value LevelRange::levels_of(const Value& numbers) const {
  return saturated(map(Fn::Round, {numbers}) + zero_point, low, high);
}

std::string LevelRange::text() const { return fmt::format("{} in {}..{}", zero_point, low, high); }

std::string QuantizeToLevels::attributes() const { return fmt::format("{}..{}", low, high); }

Values QuantizeToLevels::decompose(const Values& inputs) const {
  return {saturated(map(Fn::Round, {inputs[0] / inputs[1]}) + inputs[2], low, high)};
}

std::string_view IntegerConvolution::name() const {
  return element_count(geometry.x) == geometry.x.front() * geometry.x.back() ? "IntegerMatMul" : "IntegerConv";
}

std::string IntegerConvolution::attributes() const {
  return fmt::format("{} groups {}{}", geometry.window.text(), geometry.groups, range ? " to " + range->text() : "");
}

Values IntegerConvolution::decompose(const Values& inputs) const {
  const auto centred = [&](Position levels, Position zero_points) {
    return convert(inputs[levels], DType::Float64) - convert(inputs[zero_points], DType::Float64);
  };
  const Value sums =
      convolution(centred(kLevels, kZeroPoint), centred(kWeights, kWeightZeroPoints), geometry.window, geometry.groups);
  const Value y = convert(sums, DType::Float32) * inputs[kScales] + inputs[kBias];
  return {range ? range->levels_of(y) : y};
}

Values LookUpLevels::decompose(const Values& inputs) const { return {gather(inputs[1], inputs[0], 0)}; }

std::string CombineLevels::attributes() const {
  return fmt::format("{} {}, {} {} to {}", first.scale, first.zero_point, second.scale, second.zero_point,
                     range.text());
}

Values CombineLevels::decompose(const Values& inputs) const {
  const auto numbers = [](const Value& levels, const Grid& grid) {
    return (convert(levels, DType::Float32) - grid.zero_point) * grid.scale;
  };
  return {
      range.levels_of(map(multiplies ? Fn::Mul : Fn::Add, {numbers(inputs[0], first), numbers(inputs[1], second)}))};
}

bool always_meets_input(const Window& window) {
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t pad = std::max(window.pad_before[axis], window.pad_after[axis]);
    if (pad >= (window.dilations[axis] == 1 ? window.size[axis] : 1)) return false;
  }
  return true;
}

Values MaxPoolLevels::decompose(const Values& inputs) const { return {max_pool(inputs[0], window).values}; }

Types SumLevels::infer(const Types& inputs) const {
  return {{DType::Float32, {inputs[0].shape.at(0), inputs[0].shape.at(2)}}};
}

Values SumLevels::decompose(const Values& inputs) const {
  return {reduce(Fn::Add, convert(inputs[0], DType::Float32) - zero_point, {1}, false)};
}

}  // namespace burnish::ir
