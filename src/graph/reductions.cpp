#include "graph/reductions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/errors.h"
#include "graph/assembly.h"
#include "graph/functions.h"
#include "graph/leaves.h"

namespace burnish::ir {
namespace {

// An order of the axes with the reduced ones last.
Axes reduced_last(const Axes& axes, int64_t rank) {
  Axes order = all_axes(rank);
  std::ranges::stable_partition(order, [&](int64_t axis) { return !std::ranges::binary_search(axes, axis); });
  return order;
}

// A product written as a tree of multiplications, whose derivatives are right at zeros and to any order.
Value product_tangent(const Value& x, const Value& tangent, const Axes& axes, const Shape& result) {
  const Axes order = reduced_last(axes, x.rank());
  const int64_t rows = element_count(result);
  if (x.size() == 0) return {};
  Value factors = reshape(transpose(x, order), {rows, -1});
  Value slopes = reshape(transpose(tangent, order), {rows, -1});
  while (factors.dim(1) > 1) {
    if (factors.dim(1) % 2 != 0) {
      factors = concat({factors, full({x.dtype(), {rows, 1}}, 1)}, 1);
      slopes = pad(slopes, {0, 0}, {0, 1});
    }
    const int64_t half = factors.dim(1) / 2;
    const Value left = slice(factors, 1, 0, half);
    const Value right = slice(factors, 1, half, half);
    slopes = scale(slice(slopes, 1, 0, half), right) + scale(slice(slopes, 1, half, half), left);
    factors = left * right;
  }
  return reshape(slopes, result);
}

}  // namespace

void fill_with_identity(const Array& array, Fn fn) {
  const DType dtype = array.dtype();
  const auto fill = [&](auto value) {
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, value);
  };
  if (fn == Fn::Add || fn == Fn::Mul) return fill(fn == Fn::Add ? 0.0 : 1.0);
  if (is_inexact(dtype)) return fill((fn == Fn::Max ? -1 : 1) * std::numeric_limits<double>::infinity());
  const bool is_signed = kind_of(dtype) == Kind::Signed;
  const uint64_t largest = ~uint64_t{0} >> (64 - bits_of(dtype) + (is_signed ? 1 : 0));
  if (fn == Fn::Min) return fill(largest);
  fill(is_signed ? ~largest : uint64_t{0});
}

std::string Reduce::attributes() const { return fmt::format("{} {}", function_of(fn).name, to_string(axes)); }

Types Reduce::infer(const Types& inputs) const {
  Type result = Elementwise(fn).infer({inputs[0], inputs[0]})[0];
  for (const int64_t axis : axes) result.shape[axis] = 1;
  return {result};
}

void Reduce::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& x = inputs[0];
  const Array& y = outputs[0];
  fill_with_identity(y, fn);
  if (x.size() == 0) return;
  const Layout grouped = Layout::dense(x.shape()).transposed(reduced_last(axes, x.rank()));
  const int64_t group = x.size() / y.size();
  with_wide_type(x.dtype(), [&]<class Wide>(Wide) {
    const auto formula = function_of(fn).formulas.template on<Wide>();
    for (int64_t i = 0; i < y.size(); ++i) {
      Wide total = y.get<Wide>(i);
      for (int64_t k = 0; k < group; ++k) {
        const Wide pair[] = {total, x.get<Wide>(grouped.locate(i * group + k))};
        total = formula(pair);
      }
      y.set(i, total);
    }
  });
}

Values Reduce::jvp(const Values& inputs, const Values& outputs, const Values& tangents) const {
  if (fn == Fn::Add) return LinearOp::jvp(inputs, outputs, tangents);
  if (fn == Fn::Mul) return {product_tangent(inputs[0], tangents[0], axes, outputs[0].shape())};
  // Ties share the tangent, as in PyTorch's amax.
  const Value chosen = equal(inputs[0], outputs[0]);
  const Value ties = sum(convert(chosen, outputs[0].dtype()), axes, true);
  return {scale(sum(select(chosen, tangents[0], 0), axes, true), 1 / ties)};
}

Value Reduce::adjoint(const Values& inputs, const Value& cotangent) const {
  return broadcast_to(cotangent, inputs[0].shape());
}

void CumulativeSum::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& x = inputs[0];
  const int64_t length = x.shape()[axis];
  const int64_t inner = element_count(x.shape(), axis + 1, x.rank());
  with_wide_type(x.dtype(), [&]<class Wide>(Wide) {
    const auto add = function_of(Fn::Add).formulas.template on<Wide>();
    for (int64_t line = 0; line * length < x.size(); ++line) {
      Wide total{};
      for (int64_t k = 0; k < length; ++k) {
        const int64_t index = (line / inner * length + k) * inner + line % inner;
        const Wide pair[] = {total, x.get<Wide>(index)};
        total = add(pair);
        outputs[0].set(index, total);
      }
    }
  });
}

Value CumulativeSum::adjoint(const Values&, const Value& cotangent) const {
  return reverse(cumulative_sum(reverse(cotangent, axis), axis), axis);
}

std::string TopPositions::attributes() const { return fmt::format("{} {}", count, largest ? "largest" : "smallest"); }

Types TopPositions::infer(const Types& inputs) const {
  Shape shape = inputs[0].shape;
  if (is_complex(inputs[0].dtype) || inputs[0].dtype == DType::String) reject("{} has no order", inputs[0].dtype);
  if (count < 0 || count > shape.back()) reject("cannot take {} of {} elements", count, shape.back());
  shape.back() = count;
  return {{DType::Int64, shape}};
}

void TopPositions::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& x = inputs[0];
  const int64_t length = x.shape().back();
  with_wide_type(x.dtype(), [&]<class Wide>(Wide) {
    if constexpr (!std::is_same_v<Wide, Complex>) {
      for (int64_t row = 0; row * count < outputs[0].size(); ++row) {
        const auto key = [&](int64_t position) {
          const auto value = x.get<Wide>(row * length + position);
          const bool is_nan = std::isnan(static_cast<double>(value));
          return std::pair(is_nan, is_nan ? Wide{} : value);
        };
        const auto before = [&](int64_t a, int64_t b) {
          const auto first = key(a);
          const auto second = key(b);
          return first == second ? a < b : (first < second) != largest;
        };
        // The output is a heap of the best so far, with the worst of them on top.
        int64_t* best = outputs[0].data<int64_t>() + row * count;
        std::iota(best, best + count, 0);
        std::make_heap(best, best + count, before);
        for (int64_t position = count; position < length; ++position) {
          if (!before(position, best[0])) continue;
          std::pop_heap(best, best + count, before);
          best[count - 1] = position;
          std::push_heap(best, best + count, before);
        }
        std::sort_heap(best, best + count, before);
      }
    }
  });
}

Value reduce(Fn fn, const Value& x, Axes axes, bool keep_axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) reject("the axes {} name one twice", to_string(axes));
  Shape kept;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) kept.push_back(x.dim(axis));
  }
  std::erase_if(axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  const Value reduced = axes.empty() ? x : make<Reduce>({x}, fn, axes);
  return keep_axes ? reduced : reshape(reduced, kept);
}

Value sum(const Value& x, const Axes& axes, bool keep_axes) { return reduce(Fn::Add, x, axes, keep_axes); }
Value sum(const Value& x) { return sum(x, all_axes(x.rank())); }

Value mean(const Value& x, const Axes& axes, bool keep_axes) {
  // A sum of narrow floats can overflow where their mean would not, and so can their count.
  if (is_float(x.dtype()) && size_of(x.dtype()) < sizeof(float)) {
    return convert(mean(convert(x, DType::Float32), axes, keep_axes), x.dtype());
  }
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(x.dim(axis));
  return sum(x, axes, keep_axes) / count;
}

Value cumulative_sum(const Value& x, int64_t axis) { return make<CumulativeSum>({x}, normalize_axis(axis, x.rank())); }

Value top_positions(const Value& x, int64_t axis, int64_t count, bool largest) {
  return move_axis(make<TopPositions>({move_axis(x, axis, -1)}, count, largest), -1, axis);
}

Value argmax(const Value& x, int64_t axis, bool keep_axis) {
  const Value positions = top_positions(x, axis, 1, true);
  return keep_axis ? positions : squeeze(positions, axis);
}

}  // namespace burnish::ir
