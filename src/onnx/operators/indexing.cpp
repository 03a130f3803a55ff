#include "onnx/operators/common.h"

namespace burnish::importer {
namespace {

Value flat(const Value& x) { return reshape(x, {x.size()}); }

Value gather_slices(const Call& n) {
  constexpr int64_t kMostIndicesToRead = 1 << 16;
  const Value& x = n[0];
  const Value& indices = n[1];
  const int64_t axis = normalize_axis(n.get_int("axis", 0), x.rank());
  Value general = gather(x, indices, axis);
  if (!indices.node()->is_static() || indices.size() > kMostIndicesToRead) return general;
  return reshape(take(x, axis, n.read_ints(1)), general.shape());
}

struct Rows {
  Value data;       // with the indexed axes joined into the first
  Value positions;  // on that axis
};

// The last axis of `indices` holds a coordinate for each axis of `x` after the batch axes.
Rows indexed_rows(const Value& x, const Value& indices, int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= indices.rank() || indices.dim(-1) > x.rank() - batch_axes ||
      !std::equal(x.shape().begin(), x.shape().begin() + batch_axes, indices.shape().begin())) {
    reject("the indices {} do not fit {} with {} batch axes", to_string(indices.shape()), to_string(x.shape()),
           batch_axes);
  }
  const int64_t end = batch_axes + indices.dim(-1);
  Shape batch(x.shape().begin(), x.shape().begin() + batch_axes);
  batch.resize(indices.rank() - 1, 1);
  Value positions = reshape(iota(element_count(batch)), batch);
  for (int64_t axis = batch_axes; axis < end; ++axis) {
    const Value coordinate = squeeze(slice(indices, -1, axis - batch_axes, 1), -1);
    positions = positions * static_cast<double>(x.dim(axis)) + wrap_index(coordinate, x.dim(axis));
  }
  Shape joined(x.shape().begin() + end, x.shape().end());
  joined.insert(joined.begin(), element_count(x.shape(), 0, end));
  return {reshape(x, joined), broadcast_to(positions, {indices.shape().begin(), indices.shape().end() - 1})};
}

Value gather_nd(const Call& n) {
  const auto [data, positions] = indexed_rows(n[0], n.with_least_rank(1, 1), n.get_int("batch_dims", 0));
  return gather(data, positions, 0);
}

// Each row's own value counts once. An integer mean is rounded down.
Value mean_with_updates(const Value& data, const Value& positions, const Value& updates) {
  const DType wide = is_float(data.dtype())          ? DType::Float64
                     : data.dtype() == DType::UInt64 ? DType::UInt64
                                                     : DType::Int64;
  const auto summed = [&](const Value& x) { return scatter(Fn::Add, x, positions, 0, data.dim(0)); };
  const Value counts = along_axis(summed(full({wide, positions.shape()}, 1)), 0, data.rank()) + 1;
  const Value totals = convert(data, wide) + summed(convert(updates, wide));
  const Value means = totals / counts;
  return convert(is_float(wide) ? means : means - convert(less(totals, means * counts), wide), data.dtype());
}

Value update_rows(const Call& n, const Rows& rows, const Value& updates) {
  const std::string_view reduction = n.get_choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const Value positions = flat(rows.positions);
  Shape shape = rows.data.shape();
  shape[0] = positions.size();
  const Value listed = reshape(updates, shape);
  if (reduction == "none") return reshape(replace_rows(rows.data, positions, listed), n[0].shape());
  if (reduction == "mean") return reshape(mean_with_updates(rows.data, positions, listed), n[0].shape());
  const Fn fn = reduction == "add" ? Fn::Add : reduction == "mul" ? Fn::Mul : reduction == "max" ? Fn::Max : Fn::Min;
  return reshape(map(fn, {rows.data, scatter(fn, listed, positions, 0, rows.data.dim(0))}), n[0].shape());
}

Value scatter_elements(const Call& n) {
  require_shape(n[2], n[1].shape(), "the updates");
  return update_rows(n, {flat(n[0]), flat_positions(n[0].shape(), n[1], n.get_int("axis", 0))}, n[2]);
}

Value scatter_nd(const Call& n) {
  const Rows rows = indexed_rows(n[0], n.with_least_rank(1, 1), 0);
  Shape shape = rows.positions.shape();
  shape.insert(shape.end(), rows.data.shape().begin() + 1, rows.data.shape().end());
  require_shape(n[2], shape, "the updates");
  return update_rows(n, rows, n[2]);
}

// Writes each sample's new entries into its cache, from that sample's own position.
Value scatter_into_cache(const Call& n) {
  const int64_t axis = normalize_axis(n.get_int("axis", -2), n[0].rank());
  if (axis == 0) reject("the sequence axis cannot be the batch axis");
  const Value cache = move_axis(n[0], axis, 1);
  const Value entries = move_axis(n[1], axis, 1);
  const int64_t batch = cache.dim(0);
  const auto capacity = static_cast<double>(cache.dim(1));
  Shape expected = cache.shape();
  expected[1] = entries.dim(1);
  require_shape(entries, expected, "the update, with its sequence axis second,");
  const Value starts = n.has_input(2) ? reshape(n[2], {batch, 1}) : zeros({DType::Int64, {batch, 1}});
  Value places = starts + iota(entries.dim(1));
  if (n.get_choice("mode", {"linear", "circular"}) == "circular") places = map(Fn::Rem, {places, capacity});
  const Value rows = expand_dims(iota(batch), 1) * capacity + wrap_index(places, cache.dim(1));
  const Value updated = replace_rows(flatten_at(cache, 2), flat(rows), flatten_at(entries, 2));
  return move_axis(reshape(updated, cache.shape()), 1, axis);
}

Value one_hot_values(const Call& n) {
  const int64_t depth = n.read_int(1);
  if (depth < 1) reject("the depth must be positive, not {}", depth);
  require_shape(n[2], {2}, "the values");
  const Value given = convert(n[0], DType::Int64);
  const Value indices = n.opset() < 11 ? given : select(less(given, 0), given + static_cast<double>(depth), given);
  const Value hot = move_axis(one_hot(indices, depth), -1, n.get_int("axis", -1));
  return select(hot, slice(n[2], 0, 1, 1), slice(n[2], 0, 0, 1));
}

Value reverse_sequences(const Call& n) {
  const Value& x = n.with_least_rank(0, 2);
  const Axes axes = distinct_axes({n.get_int("batch_axis", 1), n.get_int("time_axis", 0)}, 2);
  require_shape(n[1], {x.dim(axes[0])}, "the lengths");
  const Value time = along_axis(iota(x.dim(axes[1])), axes[1], 2);
  const Value lengths = along_axis(n[1], axes[0], 2);
  const Value sources = select(less(time, lengths), lengths - 1 - time, time);
  const Value rows = flat_positions({x.dim(0), x.dim(1)}, sources, axes[1]);
  return reshape(gather(flatten_at(x, 2), rows, 0), x.shape());
}

}  // namespace

void add_indexing(Registry& registry) {
  registry.add("Gather", gather_slices, {{Role::Weight, "table"}, kSetting}).takes("axis");
  registry.add("GatherElements", [](const Call& n) { return take_along_axis(n[0], n[1], n.get_int("axis", 0)); })
      .takes("axis");
  registry.add("GatherND", gather_nd).takes("batch_dims");
  registry.add("Scatter", scatter_elements, {kOperand, kSetting, kOperand}).takes("axis");
  registry.add("ScatterElements", scatter_elements, {kOperand, kSetting, kOperand}).takes("axis reduction");
  registry.add("ScatterND", scatter_nd, {kOperand, kSetting, kOperand}).takes("reduction");
  registry.add("TensorScatter", scatter_into_cache, {{Role::Statistic, "cache"}, kData, kSetting}).takes("axis mode");
  registry.add("OneHot", one_hot_values, {kSetting}).takes("axis");
  registry.add("ReverseSequence", reverse_sequences).takes("batch_axis time_axis");
}

}  // namespace burnish::importer
