#include "graph/views.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/assembly.h"
#include "graph/reductions.h"

namespace burnish::ir {
namespace {

void require_permutation(const Axes& order, const Shape& shape) {
  if (!std::ranges::is_permutation(order, all_axes(std::ssize(shape)))) {
    reject("{} is not an order of the axes of {}", to_string(order), to_string(shape));
  }
}

}  // namespace

void View::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const StridedCopy copy(Layout::dense(outputs[0].shape()), *layout(Layout::dense(inputs[0].shape())),
                         size_of(inputs[0].dtype()));
  copy(outputs[0].data(), inputs[0].data());
}

Types Reshape::infer(const Types& inputs) const {
  if (element_count(shape) != inputs[0].size()) {
    reject("cannot reshape {} to {}: the element counts differ", to_string(inputs[0].shape), to_string(shape));
  }
  return {{inputs[0].dtype, shape}};
}

Value Reshape::adjoint(const Values& inputs, const Value& cotangent) const {
  return reshape(cotangent, inputs[0].shape());
}

Types Broadcast::infer(const Types& inputs) const {
  if (inputs[0].shape.size() != shape.size() || broadcast_shapes(inputs[0].shape, shape) != shape) {
    reject("cannot broadcast {} to {}", to_string(inputs[0].shape), to_string(shape));
  }
  return {{inputs[0].dtype, shape}};
}

Value Broadcast::adjoint(const Values& inputs, const Value& cotangent) const {
  Axes stretched;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (inputs[0].dim(axis) != shape[axis]) stretched.push_back(axis);
  }
  return sum(cotangent, stretched, true);
}

Types Transpose::infer(const Types& inputs) const {
  require_permutation(order, inputs[0].shape);
  return {{inputs[0].dtype, permuted(inputs[0].shape, order)}};
}

Value Transpose::adjoint(const Values&, const Value& cotangent) const {
  return ir::transpose(cotangent, inverse_permutation(order));
}

Region Region::whole(const Shape& shape) { return {Axes(shape.size(), 0), Axes(shape.size(), 1), shape}; }

void Region::require_within(const Shape& shape) const {
  bool fits = starts.size() == shape.size() && steps.size() == shape.size() && lengths.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    if (lengths[axis] == 0) continue;
    const __int128 last = starts[axis] + static_cast<__int128>(lengths[axis] - 1) * steps[axis];
    fits = lengths[axis] > 0 && steps[axis] != 0 && starts[axis] >= 0 && starts[axis] < shape[axis] && last >= 0 &&
           last < shape[axis];
  }
  if (!fits) reject("the slice {} does not lie within {}", text(), to_string(shape));
}

Region Region::transposed(const Axes& order) const {
  return {permuted(starts, order), permuted(steps, order), permuted(lengths, order)};
}

std::string Region::text() const {
  return fmt::format("starts={} steps={} lengths={}", to_string(starts), to_string(steps), to_string(lengths));
}

Types Slice::infer(const Types& inputs) const {
  region.require_within(inputs[0].shape);
  return {{inputs[0].dtype, region.lengths}};
}

Value Slice::adjoint(const Values& inputs, const Value& cotangent) const {
  return embed(cotangent, region, inputs[0].shape());
}

Value reshape(const Value& x, Shape shape) {
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    Shape others = shape;
    others[rest - shape.begin()] = 1;
    const int64_t known = element_count(others);
    if (known == 0 || x.size() % known != 0) reject("cannot reshape {} to {}", to_string(x.shape()), to_string(shape));
    *rest = x.size() / known;
  }
  const Value& source = x.made_by<Reshape>() != nullptr && element_count(shape) == x.size() ? x.input(0) : x;
  if (shape == x.shape()) return x;
  return shape == source.shape() ? source : make<Reshape>({source}, std::move(shape));
}

Value expand_dims(const Value& x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Value squeeze(const Value& x, int64_t axis) {
  if (x.dim(axis) != 1) reject("axis {} of {} does not have length 1", axis, to_string(x.shape()));
  Shape shape = x.shape();
  shape.erase(shape.begin() + normalize_axis(axis, x.rank()));
  return reshape(x, shape);
}

Value broadcast_to(const Value& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (broadcast_shapes(x.shape(), shape) != shape) {
    reject("cannot broadcast {} to {}", to_string(x.shape()), to_string(shape));
  }
  const Value& source = x.made_by<Broadcast>() != nullptr ? x.input(0) : x;
  Shape padded = source.shape();
  padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  const Value aligned = reshape(source, padded);
  return padded == shape ? aligned : make<Broadcast>({aligned}, shape);
}

Value transpose(const Value& x, const Axes& order) {
  require_permutation(order, x.shape());
  if (std::ranges::is_sorted(order)) return x;
  if (const auto* inner = x.made_by<Transpose>()) return transpose(x.input(0), permuted(inner->order, order));
  return make<Transpose>({x}, order);
}

Value move_axis(const Value& x, int64_t from, int64_t to) {
  from = normalize_axis(from, x.rank());
  Axes order = all_axes(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Value matrix_transpose(const Value& x) { return move_axis(x, -1, -2); }

Value slice(const Value& x, const Region& region) {
  return region == Region::whole(x.shape()) ? x : make<Slice>({x}, region);
}

Value slice(const Value& x, int64_t axis, int64_t start, int64_t length, int64_t step) {
  axis = normalize_axis(axis, x.rank());
  Region region = Region::whole(x.shape());
  region.starts[axis] = start;
  region.steps[axis] = step;
  region.lengths[axis] = length;
  return slice(x, region);
}

Value reverse(const Value& x, int64_t axis) {
  return x.dim(axis) <= 1 ? x : slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

}  // namespace burnish::ir
