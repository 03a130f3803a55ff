#include "graph/indexing.h"

#include "core/errors.h"
#include "graph/functions.h"
#include "graph/leaves.h"
#include "graph/reductions.h"
#include "graph/views.h"

namespace burnish::ir {
namespace {

Value as_indices(const Value& indices) {
  if (!is_integer(indices.dtype())) reject("indices must be integers, not {}", indices.dtype());
  return convert(indices, DType::Int64);
}

}  // namespace

int64_t checked_index(int64_t index, int64_t length) {
  if (index < -length || index >= length) reject("index {} is out of range for an axis of length {}", index, length);
  return index < 0 ? index + length : index;
}

Types Gather::infer(const Types& inputs) const {
  Shape shape = inputs[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), inputs[1].shape.begin(), inputs[1].shape.end());
  return {{inputs[0].dtype, shape}};
}

void Gather::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& x = inputs[0];
  const int64_t length = x.shape()[axis];
  const int64_t outer_count = element_count(x.shape(), 0, axis);
  const size_t slice_bytes = element_count(x.shape(), axis + 1, x.rank()) * size_of(x.dtype());
  std::byte* target = outputs[0].data();
  for (int64_t outer = 0; outer < outer_count; ++outer) {
    for (int64_t i = 0; i < inputs[1].size(); ++i, target += slice_bytes) {
      const int64_t index = checked_index(inputs[1].data<int64_t>()[i], length);
      std::memcpy(target, x.data() + (outer * length + index) * slice_bytes, slice_bytes);
    }
  }
}

Value Gather::adjoint(const Values& inputs, const Value& cotangent) const {
  return scatter(Fn::Add, cotangent, inputs[1], axis, inputs[0].dim(axis));
}

std::string Scatter::attributes() const {
  return fmt::format("{} axis={} length={}", function_of(fn).name, axis, length);
}

Types Scatter::infer(const Types& inputs) const {
  Type result = Elementwise(fn).infer({inputs[0], inputs[0]})[0];
  Shape& shape = result.shape;
  const Shape& indices = inputs[1].shape;
  if (axis < 0 || axis + std::ssize(indices) > result.rank() ||
      !std::equal(indices.begin(), indices.end(), shape.begin() + axis)) {
    reject("updates {} do not match indices {} at axis {}", to_string(shape), to_string(indices), axis);
  }
  shape.insert(shape.erase(shape.begin() + axis, shape.begin() + axis + std::ssize(indices)), length);
  return {result};
}

void Scatter::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& y = outputs[0];
  const int64_t outer_count = element_count(y.shape(), 0, axis);
  const int64_t inner = element_count(y.shape(), axis + 1, y.rank());
  fill_with_identity(y, fn);
  with_wide_type(y.dtype(), [&]<class Wide>(Wide) {
    const auto formula = function_of(fn).formulas.template on<Wide>();
    int64_t source = 0;
    for (int64_t outer = 0; outer < outer_count; ++outer) {
      for (int64_t i = 0; i < inputs[1].size(); ++i) {
        const int64_t first = (outer * length + checked_index(inputs[1].data<int64_t>()[i], length)) * inner;
        for (int64_t target = first; target < first + inner; ++target) {
          const Wide pair[] = {y.get<Wide>(target), inputs[0].get<Wide>(source++)};
          y.set(target, formula(pair));
        }
      }
    }
  });
}

Values Scatter::jvp(const Values& inputs, const Values& outputs, const Values& tangents) const {
  if (fn == Fn::Add) return LinearOp::jvp(inputs, outputs, tangents);
  const Value& x = inputs[0];
  const auto fold = [&](Fn with, const Value& updates) { return scatter(with, updates, inputs[1], axis, length); };
  const auto spread = [&](const Value& folded) { return gather(folded, inputs[1], axis); };
  if (fn == Fn::Mul) {
    // The product of the others at the same place, found without dividing by zero.
    const Value is_zero = convert(equal(x, 0), x.dtype());
    const Value nonzero = x + is_zero;
    const Value others = spread(fold(Fn::Mul, nonzero)) / nonzero;
    return {fold(Fn::Add, scale(tangents[0], select(equal(spread(fold(Fn::Add, is_zero)), is_zero), others, 0)))};
  }
  const Value chosen = convert(equal(x, spread(outputs[0])), x.dtype());
  return {fold(Fn::Add, scale(tangents[0], chosen / spread(fold(Fn::Add, chosen))))};
}

Value Scatter::adjoint(const Values& inputs, const Value& cotangent) const {
  return gather(cotangent, inputs[1], axis);
}

void WrapIndex::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  for (int64_t i = 0; i < inputs[0].size(); ++i) {
    outputs[0].data<int64_t>()[i] = checked_index(inputs[0].data<int64_t>()[i], length);
  }
}

Value gather(const Value& x, const Value& indices, int64_t axis) {
  return make<Gather>({x, as_indices(indices)}, normalize_axis(axis, x.rank()));
}

Value scatter(Fn fn, const Value& updates, const Value& indices, int64_t axis, int64_t length) {
  return make<Scatter>({updates, as_indices(indices)}, fn, axis, length);
}

Value wrap_index(const Value& indices, int64_t length) { return make<WrapIndex>({as_indices(indices)}, length); }

Value flat_positions(const Shape& shape, const Value& indices, int64_t axis) {
  axis = normalize_axis(axis, std::ssize(shape));
  bool fits = indices.shape().size() == shape.size();
  for (int64_t other = 0; fits && other < indices.rank(); ++other) {
    fits = other == axis || indices.dim(other) <= shape[other];
  }
  if (!fits) reject("indices {} do not fit in {}", to_string(indices.shape()), to_string(shape));
  const Axes strides = Layout::dense(shape).strides;
  Layout places{indices.shape(), strides};
  places.shape[axis] = 1;
  const Array bases = Array::uninitialized({DType::Int64, places.shape});
  for (int64_t i = 0; i < bases.size(); ++i) bases.data<int64_t>()[i] = places.locate(i);
  const Value wrapped = wrap_index(indices, shape[axis]);
  return constant(bases) + (strides[axis] == 1 ? wrapped : wrapped * static_cast<double>(strides[axis]));
}

Value take_along_axis(const Value& x, const Value& indices, int64_t axis) {
  return gather(reshape(x, {x.size()}), flat_positions(x.shape(), indices, axis), 0);
}

Value one_hot(const Value& indices, int64_t depth) { return equal(expand_dims(as_indices(indices), -1), iota(depth)); }

}  // namespace burnish::ir
