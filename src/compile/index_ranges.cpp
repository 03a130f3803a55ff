#include "compile/index_ranges.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "graph/builder.h"
#include "graph/op_kinds.h"

namespace burnish::compile {
namespace {

using namespace ir;

constexpr int64_t kUnbounded = IndexRanges::kUnbounded;

std::span<int64_t> elements_of(const Array& array) {
  return {array.data<int64_t>(), static_cast<size_t>(array.size())};
}

// Sums and products of numbers below this cannot overflow.
bool is_moderate(const Array& array) {
  return std::ranges::all_of(elements_of(array), [](int64_t n) { return n > INT32_MIN && n < INT32_MAX; });
}

bool is_all_zero(const Array& array) { return std::ranges::count(elements_of(array), 0) == array.size(); }

template <class Function>
Array combined(const Array& a, const Array& b, Function function) {
  Array result = Array::uninitialized(a.type());
  std::ranges::transform(elements_of(a), elements_of(b), result.data<int64_t>(), function);
  return result;
}

IndexRanges known_indices(const Array& fixed) {
  const Array none = Array::zeros(fixed.type());
  return {fixed, none, none, zeros(fixed.type())};
}

IndexRanges indices_up_to(int64_t span, const Value& varying) {
  IndexRanges ranges{Array::zeros(varying.type()), Array::zeros(varying.type()), Array::zeros(varying.type()), varying};
  std::ranges::fill(elements_of(ranges.span), span);
  std::ranges::fill(elements_of(ranges.step), 1);
  return ranges;
}

class RangeFinder {
 public:
  explicit RangeFinder(ReferenceEvaluator& constants) : constants_(constants) {}

  IndexRanges operator()(const Value& x) {
    if (x.node()->is_static()) return known_indices(constants_(x));
    const auto is_int64 = [](const Value& input) { return input.dtype() == DType::Int64; };
    if (x.made_by<TopPositions>() != nullptr) return indices_up_to(x.input(0).dim(-1) - 1, x);
    std::optional<IndexRanges> found;
    if (--nodes_left_ > 0 && std::ranges::all_of(x.node()->inputs(), is_int64)) found = look_through(x);
    if (found) return *found;
    const auto* wrap = x.made_by<WrapIndex>();
    return indices_up_to(wrap != nullptr ? wrap->length - 1 : kUnbounded, x);
  }

 private:
  std::optional<IndexRanges> look_through(const Value& x) {
    if (is_one_of<View, Concat>(x.node()->op())) return rearranged(*x.node());
    if (const auto* op = x.made_by<WrapIndex>()) return wrapped((*this)(x.input(0)), op->length);
    if (!is(x, Fn::Add) && !is(x, Fn::Mul)) return std::nullopt;
    const IndexRanges a = (*this)(x.input(0));
    const IndexRanges b = (*this)(x.input(1));
    if (!is_moderate(a.fixed) || !is_moderate(b.fixed) || !is_moderate(a.span) || !is_moderate(b.span)) {
      return std::nullopt;
    }
    if (is(x, Fn::Mul)) return is_all_zero(b.span) ? scaled(a, b) : scaled(b, a);
    return IndexRanges{combined(a.fixed, b.fixed, std::plus()), combined(a.span, b.span, std::plus()),
                       combined(a.step, b.step, std::gcd<int64_t, int64_t>), a.varying + b.varying};
  }

  IndexRanges rearranged(const Node& node) {
    Arrays fixed, spans, steps;
    Values varying;
    for (const Value& input : node.inputs()) {
      const IndexRanges part = (*this)(input);
      fixed.push_back(part.fixed);
      spans.push_back(part.span);
      steps.push_back(part.step);
      varying.push_back(part.varying);
    }
    return {evaluate(node.op(), fixed)[0], evaluate(node.op(), spans)[0], evaluate(node.op(), steps)[0],
            ir::apply(node.shared_op(), varying)[0]};
  }

  static IndexRanges wrapped(const IndexRanges& x, int64_t length) {
    const auto stays = [&](int64_t fixed, int64_t span) { return fixed >= 0 && fixed < length - span ? 0 : 1; };
    if (is_all_zero(combined(x.fixed, x.span, stays))) return x;
    return indices_up_to(length - 1, wrap_index(constant(x.fixed) + x.varying, length));
  }

  static std::optional<IndexRanges> scaled(const IndexRanges& x, const IndexRanges& factor) {
    const auto is_negative = [](int64_t n) { return n < 0; };
    if (!is_all_zero(factor.span) || !is_moderate(x.step) ||
        std::ranges::any_of(elements_of(factor.fixed), is_negative))
      return std::nullopt;
    const auto times = [&](const Array& array) { return combined(array, factor.fixed, std::multiplies()); };
    return IndexRanges{times(x.fixed), times(x.span), times(x.step), x.varying * constant(factor.fixed)};
  }

  ReferenceEvaluator& constants_;
  int nodes_left_ = 200;
};

}  // namespace

IndexRanges index_ranges(const ir::Value& indices, ir::ReferenceEvaluator& constants) {
  return RangeFinder(constants)(indices);
}

std::optional<SampleStrides> sample_strides(const IndexRanges& ranges, int64_t length, int64_t batch,
                                            std::optional<int64_t> index_stride, std::optional<int64_t> axis_stride) {
  if (!is_moderate(ranges.fixed) || !is_moderate(ranges.span)) return std::nullopt;
  const std::span<int64_t> fixed = elements_of(ranges.fixed);
  const int64_t count = ranges.fixed.size();
  // The first index of the second sample gives the stride that is not known yet.
  const auto is_second = [&](int64_t place) { return place / *axis_stride % batch == 1; };
  const int64_t apart = index_stride ? *index_stride : std::ranges::find_if(fixed, is_second) - fixed.begin();
  if (apart == 0 || count == 0 || count % (apart * batch) != 0) return std::nullopt;
  const int64_t block = axis_stride ? *axis_stride : fixed[apart] - fixed[0];
  if (block <= 0 || length % (block * batch) != 0) return std::nullopt;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t sample = i / apart % batch;
    const bool is_alike = fixed[i] - sample * block == fixed[i - sample * apart];
    const bool stays =
        fixed[i] % block + elements_of(ranges.span)[i] < block || elements_of(ranges.step)[i] % (block * batch) == 0;
    if (fixed[i] < 0 || fixed[i] / block % batch != sample || !is_alike || !stays) return std::nullopt;
  }
  return SampleStrides{apart, block};
}

}  // namespace burnish::compile
