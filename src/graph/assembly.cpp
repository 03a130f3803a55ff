#include "graph/assembly.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::ir {
namespace {

void place(const Array& part, const Region& region, const Array& whole) {
  const StridedCopy copy(region.in(Layout::dense(whole.shape())), Layout::dense(part.shape()), size_of(part.dtype()));
  copy(whole.data(), part.data());
}

}  // namespace

Types Embed::infer(const Types& inputs) const {
  region.require_within(shape);
  if (inputs[0].shape != region.lengths) reject("{} does not fill {}", to_string(inputs[0]), region.text());
  return {{inputs[0].dtype, shape}};
}

void Embed::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  std::memset(outputs[0].data(), 0, outputs[0].bytes());
  place(inputs[0], region, outputs[0]);
}

Types Concat::infer(const Types& inputs) const {
  Type result = inputs[0];
  result.shape[normalize_axis(axis, result.rank())] = 0;
  for (const Type& input : inputs) {
    Type aligned = input;
    if (aligned.rank() == result.rank()) aligned.shape[axis] = result.shape[axis];
    if (aligned != result) reject("cannot join {} and {} along axis {}", to_string(inputs[0]), to_string(input), axis);
    result.shape[axis] += input.shape[axis];
  }
  return {result};
}

std::vector<Region> Concat::regions(const Types& inputs) const {
  std::vector<Region> result;
  int64_t start = 0;
  for (const Type& input : inputs) {
    result.push_back(Region::whole(input.shape));
    result.back().starts[axis] = start;
    start += input.shape[axis];
  }
  return result;
}

void Concat::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const auto places = regions(types_of(inputs));
  for (size_t i = 0; i < inputs.size(); ++i) place(inputs[i], places[i], outputs[0]);
}

Values Concat::jvp(const Values& inputs, const Values&, const Values& tangents) const {
  Values parts(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) parts[i] = or_zeros(tangents[i], inputs[i].type());
  return {concat(parts, axis)};
}

Values Concat::transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const {
  const auto places = regions(types_of(inputs));
  Values result(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (linear[i]) result[i] = slice(cotangents[0], places[i]);
  }
  return result;
}

Value embed(const Value& x, const Region& region, const Shape& shape) {
  return region == Region::whole(shape) && x.shape() == shape ? x : make<Embed>({x}, region, shape);
}

Value pad(const Value& x, const Axes& before, const Axes& after) {
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank()) {
    reject("the pads {} and {} do not match the rank of {}", to_string(before), to_string(after), to_string(x.shape()));
  }
  Region kept = Region::whole(x.shape());
  Region placed = kept;
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    kept.starts[axis] = std::max<int64_t>(-before[axis], 0);
    placed.starts[axis] = std::max<int64_t>(before[axis], 0);
    kept.lengths[axis] = std::max<int64_t>(shape[axis] - kept.starts[axis] + std::min<int64_t>(after[axis], 0), 0);
    shape[axis] += before[axis] + after[axis];
  }
  placed.lengths = kept.lengths;
  return embed(slice(x, kept), placed, shape);
}

Value concat(const Values& parts, int64_t axis) {
  if (parts.empty()) reject("there is nothing to join");
  axis = normalize_axis(axis, parts[0].rank());
  return parts.size() == 1 ? parts[0] : make<Concat>(parts, axis);
}

Value stack(Values parts, int64_t axis) {
  for (Value& part : parts) part = expand_dims(part, axis);
  return concat(parts, axis);
}

}  // namespace burnish::ir
