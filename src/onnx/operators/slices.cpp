#include "onnx/operators/slices.h"

#include "onnx/operators/common.h"
#include "ops/padding.h"

namespace burnish::importer {
namespace {

Value slice_input(const Call& n) {
  const Value& x = n[0];
  const std::optional<Axes> starts = n.ints_from("starts", 1);
  const std::optional<Axes> ends = n.ints_from("ends", 2);
  if (!starts || !ends) reject("'starts' or 'ends' is missing");
  const Axes axes = distinct_axes(n.ints_from("axes", 3).value_or(all_axes(std::ssize(*starts))), x.rank());
  const Axes steps = n.has_input(4) ? n.read_ints(4) : Axes(axes.size(), 1);
  if (starts->size() != axes.size() || ends->size() != axes.size() || steps.size() != axes.size()) {
    reject("its starts, ends, axes and steps differ in length");
  }
  Region region = Region::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = x.dim(axes[i]);
    if (steps[i] == 0) reject("a step is zero");
    if (length == 0) continue;
    const int64_t step = std::clamp(steps[i], -length, length);
    const auto place = [&](int64_t index, int64_t least) {
      return std::clamp(index < 0 ? index + length : index, least, step > 0 ? length : length - 1);
    };
    const int64_t start = place((*starts)[i], 0);
    const int64_t distance = step > 0 ? place((*ends)[i], 0) - start : start - place((*ends)[i], -1);
    const int64_t count = ceil_div(std::max<int64_t>(distance, 0), std::abs(step));
    region.starts[axes[i]] = count > 0 ? start : 0;
    region.steps[axes[i]] = count > 1 ? step : 1;
    region.lengths[axes[i]] = count;
  }
  return slice(x, region);
}

Values split_input(const Call& n) {
  const int64_t axis = n.get_int("axis", 0);
  const auto parts = static_cast<int64_t>(n.output_count());
  if (const std::optional<Axes> lengths = n.ints_from("split", 1); lengths && !lengths->empty()) {
    return split(n[0], axis, *lengths);
  }
  if (n.get_int("num_outputs", parts) != parts) reject("'num_outputs' differs from its {} outputs", parts);
  const int64_t total = n[0].dim(axis);
  if (n.opset() < 18 && total % parts != 0) reject("an axis of length {} has no {} equal parts", total, parts);
  const int64_t each = ceil_div(total, parts);
  Axes lengths;
  for (int64_t i = 0; i < parts; ++i) lengths.push_back(std::clamp<int64_t>(total - i * each, 0, each));
  return split(n[0], axis, lengths);
}

Value pad_input(const Call& n) {
  const Value& x = n[0];
  const Axes amounts = n.ints_from(n.opset() < 2 ? "paddings" : "pads", 1).value_or(Axes());
  const Axes axes = n.has_input(3) ? distinct_axes(n.read_ints(3), x.rank()) : all_axes(x.rank());
  if (amounts.size() != 2 * axes.size()) reject("the pads {} do not fit {} axes", to_string(amounts), axes.size());
  if (std::ranges::any_of(amounts, [](int64_t amount) { return amount < INT32_MIN || amount > INT32_MAX; })) {
    reject("the pads {} are too large", to_string(amounts));
  }
  Axes before(x.rank()), after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  const std::string_view mode = n.get_choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") {
    for (const int64_t axis : axes) {
      if (before[axis] > 0 || after[axis] > 0)
        require_table(static_cast<double>(x.dim(axis) + std::abs(before[axis]) + std::abs(after[axis])));
    }
    return pad_by_repeating(x, mode, before, after);
  }
  const Value filling =
      n.has_input(2) && n[2].size() > 0 ? as_scalar(n[2]) : scalar(n.get_float("value", 0), x.dtype());
  return pad_with(x, filling, before, after);
}

Value centre_crop_pad(const Call& n) {
  const Value& x = n[0];
  const Axes axes = distinct_axes(n.get_ints("axes", all_axes(x.rank())), x.rank());
  const Shape lengths = n.read_ints(1);
  if (lengths.size() != axes.size()) reject("the shape {} does not fit {} axes", to_string(lengths), axes.size());
  element_count(lengths);
  Axes before(x.rank()), after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = lengths[i] - x.dim(axes[i]);
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  return pad(x, before, after);
}

Value triangle(const Call& n) {
  const Value& x = n.with_least_rank(0, 2);
  const Value diagonals = iota(x.dim(-1)) - expand_dims(iota(x.dim(-2)), 1);
  const Value k = n.has_input(1) ? as_scalar(n[1]) : scalar(0, DType::Int64);
  return select(n.get_flag("upper", true) ? greater_equal(diagonals, k) : less_equal(diagonals, k), x, 0);
}

}  // namespace

Values split(const Value& x, int64_t axis, const Axes& lengths) {
  Values parts;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > x.dim(axis) - start) break;
    parts.push_back(slice(x, axis, start, length));
    start += length;
  }
  if (parts.size() != lengths.size() || start != x.dim(axis)) {
    reject("the parts {} do not add up to an axis of length {}", to_string(lengths), x.dim(axis));
  }
  return parts;
}

void add_slices(Registry& registry) {
  registry.add("Slice", slice_input).takes("axes ends starts");
  registry.add("Split", split_input).takes("axis num_outputs split");
  registry.add("Pad", pad_input).takes("mode paddings pads value");
  registry.add("CenterCropPad", centre_crop_pad).takes("axes");
  registry.add("Trilu", triangle).takes("upper");
}

}  // namespace burnish::importer
