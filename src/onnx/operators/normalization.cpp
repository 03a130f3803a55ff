#include "onnx/operators/common.h"
#include "onnx/tracer.h"
#include "ops/channels_first.h"
#include "ops/layer_norm.h"
#include "ops/norms.h"

namespace burnish::importer {
namespace {

constexpr double kEpsilon = 1e-5;
constexpr double kFusedEpsilon = 1e-12;

// Over all axes from `axis` on. The scale and the bias may be absent, or broadcast.
Normalized normalize_from(const Value& input, int64_t axis, const Value& scale, const Value& bias, double epsilon) {
  const Value x = widened(input);
  axis = normalize_axis(axis, x.rank());
  const Shape inner(x.shape().begin() + axis, x.shape().end());
  const int64_t width = element_count(inner);
  const auto is_per_element = [&](const Value& v) { return !v || broadcast_shapes(v.shape(), inner) == inner; };
  const bool fuses = is_per_element(scale) && is_per_element(bias);
  const auto as_vector = [&](const Value& v, double fallback) {
    return v && fuses ? reshape(broadcast_to(convert(v, x.dtype()), inner), {width})
                      : full({x.dtype(), {width}}, fallback);
  };
  Shape outer(x.shape().begin(), x.shape().begin() + axis);
  outer.push_back(width);
  const Normalized rows = layer_norm(reshape(x, outer), as_vector(scale, 1), as_vector(bias, 0), epsilon);
  Value y = reshape(rows.y, x.shape());
  if (!fuses && scale) y = y * broadcast_to(convert(scale, x.dtype()), x.shape());
  if (!fuses && bias) y = y + broadcast_to(convert(bias, x.dtype()), x.shape());
  outer.pop_back();
  outer.resize(x.rank(), 1);
  return {convert(y, input.dtype()), reshape(rows.mean, outer), reshape(rows.inverse_deviation, outer)};
}

Values layer_normalization(const Call& n) {
  const auto [y, centre, inverse_deviation] =
      normalize_from(n[0], n.get_int("axis", -1), n[1], n.optional(2), n.get_float("epsilon", kEpsilon));
  const DType stash = n.get_dtype("stash_type", DType::Float32);
  return {y, convert(centre, stash), convert(inverse_deviation, stash)};
}

// (y, the inverse root mean square)
Values normalize_magnitude(const Value& input, int64_t axis, const Value& scale, double epsilon) {
  const Value x = widened(input);
  const Value inverse = 1 / sqrt(mean(x * x, axes_from(normalize_axis(axis, x.rank()), x.rank()), true) + epsilon);
  return {convert(x * inverse, scale.dtype()) * broadcast_to(scale, x.shape()), inverse};
}

Values rms_normalization(const Call& n) {
  return normalize_magnitude(n[0], n.get_int("axis", -1), n[1], n.get_float("epsilon", kEpsilon));
}

Values skip_layer_normalization(const Call& n) {
  const Value total = plus(n[0], n.optional(4)) + n[1];
  const auto [y, centre, inverse] =
      normalize_from(total, -1, n[2], n.optional(3), n.get_float("epsilon", kFusedEpsilon));
  return {y, centre, inverse, total};
}

Values skip_rms_normalization(const Call& n) {
  const Value total = plus(n[0], n.optional(3)) + n[1];
  const Values results = normalize_magnitude(total, -1, n[2], n.get_float("epsilon", kFusedEpsilon));
  return {results[0], zeros(results[1].type()), results[1], total};
}

// Inputs: word ids, segment ids, the word, position and segment tables, scale, bias, mask, position ids.
Values embed_layer_normalization(const Call& n) {
  const Value& ids = n.with_rank(0, 2);
  const Value positions = n.has_input(8) ? gather(n[3], n[8], 0) : slice(n[3], 0, 0, ids.dim(1));
  Value total = gather(n[2], ids, 0) + positions;
  if (n.has_input(1)) total = total + gather(n[4], n[1], 0);
  const Value lengths = n.has_input(7) ? sum(convert(equal(n.with_rank(7, 2), 1), DType::Int32), {1})
                                       : zeros({DType::Int32, {ids.dim(0)}});
  return {normalize_from(total, -1, n[5], n[6], n.get_float("epsilon", kFusedEpsilon)).y, lengths, total};
}

// Zero, with a gradient for `running` that moves it `share` of the way to `seen` when it is subtracted.
Value pull_towards(const Value& running, const Value& seen, double share) {
  return sum((running - stop_gradient(running)) * stop_gradient((running - seen) * share));
}

Values batch_normalization(const Call& n) {
  const bool has_channels = n.with_least_rank(0, 1).rank() > 1;
  const Value x = widened(has_channels ? to_channels_last(n[0]) : expand_dims(n[0], 1));
  // Before opset 9, `spatial = 0` gives each position statistics of its own.
  const bool by_position = n.opset() < 9 && !n.get_flag("spatial", true);
  const auto statistic = [&](size_t position) {
    Value given = convert(n[position], x.dtype());
    if (by_position) return move_axis(given, 0, -1);
    require_shape(given, {x.dim(-1)}, fmt::format("input {}", position));
    return given;
  };
  const auto normalized = [&](const Value& centre, const Value& variance) {
    const Value factor = statistic(1) / sqrt(variance + n.get_float("epsilon", kEpsilon));
    const Value y = convert((x - centre) * factor + statistic(2), n[0].dtype());
    return has_channels ? to_channels_first(y) : squeeze(y, 1);
  };
  const bool trains = n.opset() >= 14 ? n.get_flag("training_mode") : n.output_count() > 1 && !n.get_flag("is_test");
  Values* const updates = n[3].node()->is_static() || n[4].node()->is_static() ? nullptr : n.tracer().statistics();
  if (!trains && updates == nullptr) return {normalized(statistic(3), statistic(4))};

  if (n.tracer().is_inference()) return {normalized(statistic(3), statistic(4)), n[3], n[4], n[3], n[4]};
  const Axes samples = by_position ? Axes{0} : all_axes(x.rank() - 1);
  const Value centre = mean(x, samples);
  const Value variance = mean((x - centre) * (x - centre), samples);
  const double momentum = n.get_float("momentum", 0.9);
  if (updates != nullptr) {
    // As in PyTorch, the running variance is the unbiased one. A lone value says nothing about either statistic.
    const int64_t count = x.size() / std::max<int64_t>(centre.size(), 1);
    if (count < 2) return {normalized(stop_gradient(statistic(3)), stop_gradient(statistic(4)))};
    updates->push_back(pull_towards(statistic(3), centre, 1 - momentum));
    updates->push_back(pull_towards(
        statistic(4), variance * (static_cast<double>(count) / static_cast<double>(count - 1)), 1 - momentum));
  }
  const auto as_stored = [&](const Value& v) { return convert(move_axis(v, -1, 0), n[3].dtype()); };
  return {normalized(centre, variance), as_stored(momentum * statistic(3) + (1 - momentum) * centre),
          as_stored(momentum * statistic(4) + (1 - momentum) * variance), as_stored(centre), as_stored(variance)};
}

// The scale and bias have an element for each channel, or (in opset 18) for each group.
Value normalize_groups(const Call& n, int64_t groups) {
  const Value x = widened(n.with_least_rank(0, 2));
  if (groups == 0 ? x.dim(1) != 0 : x.dim(1) % groups != 0) reject("{} channels make no {} groups", x.dim(1), groups);
  if (x.size() == 0) return n[0];
  const int64_t count = n[1].size() == groups ? groups : x.dim(1);
  require_shape(n[1], {count}, "the scale");
  require_shape(n[2], {count}, "the bias");
  const Value grouped = reshape(x, {x.dim(0), groups, -1});
  const Value normal = normalize_from(grouped, -1, {}, {}, n.get_float("epsilon", kEpsilon)).y;
  const auto column = [&](const Value& v) { return expand_dims(convert(v, x.dtype()), 1); };
  return convert(reshape(reshape(normal, {x.dim(0), count, -1}) * column(n[1]) + column(n[2]), x.shape()),
                 n[0].dtype());
}

Value normalize_length(const Call& n) {
  const auto p = static_cast<double>(n.get_count("p", 2));
  const Value x = widened(n[0]);
  const Value length = norm_root(sum(magnitude_power(x, p), {n.get_int("axis", -1)}, true), p);
  return convert(select(equal(length, 0), 0, x / length), n[0].dtype());
}

Value normalize_mean_and_variance(const Call& n) {
  constexpr double kDeviationFloor = 1e-9;
  const Value x = widened(n[0]);
  Axes axes = n.get_ints("axes", Axes{0, 2, 3});
  if (axes.empty()) axes = all_axes(x.rank());
  const Value centred = x - mean(x, axes, true);
  return convert(
      centred / (norm_root(mean(centred * centred, axes, true), 2) + n.get_float("epsilon", kDeviationFloor)),
      n[0].dtype());
}

Value normalize_local_response(const Call& n) {
  n.count_parts(std::min(n.get_count("size"), 2 * n.with_least_rank(0, 2).dim(1)), 4);
  const Value y = local_response_norm(widened(n.with_least_rank(0, 2)), n.get_count("size"), n.get_float("alpha", 1e-4),
                                      n.get_float("beta", 0.75), n.get_float("bias", 1));
  return convert(y, n[0].dtype());
}

}  // namespace

void add_normalization(Registry& registry) {
  constexpr Role kTable{Role::Weight, "table"};
  registry.add("BatchNormalization", batch_normalization, {kData, kScale, kBias, kRunningMean, kRunningVariance})
      .takes("epsilon is_test momentum spatial training_mode");
  registry.add("LayerNormalization", layer_normalization, {kData, kScale, kBias}).takes("axis epsilon stash_type");
  registry.add("RMSNormalization", rms_normalization, {kData, kScale}).takes("axis epsilon stash_type");
  registry
      .add("InstanceNormalization", [](const Call& n) { return normalize_groups(n, n.with_least_rank(0, 2).dim(1)); },
           {kData, kScale, kBias})
      .takes("epsilon");
  registry
      .add("GroupNormalization", [](const Call& n) { return normalize_groups(n, n.get_count("num_groups")); },
           {kData, kScale, kBias})
      .takes("epsilon num_groups stash_type");
  registry.add("LpNormalization", normalize_length).takes("axis p");
  registry.add("MeanVarianceNormalization", normalize_mean_and_variance).takes("axes epsilon");
  registry.add("LRN", normalize_local_response).takes("alpha beta bias size");

  // ONNX Runtime's optimiser puts this one in the default domain.
  registry.add("SimplifiedLayerNormalization", rms_normalization, {kData, kScale}).takes("axis epsilon stash_type");
  registry.add("com.microsoft.SkipLayerNormalization", skip_layer_normalization, {kOperand, kOperand, kScale, kBias})
      .takes("epsilon")
      .up_to_inputs(5);
  registry
      .add("com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization,
           {kOperand, kOperand, kScale, kBias})
      .takes("epsilon")
      .up_to_inputs(4);
  registry
      .add("com.microsoft.EmbedLayerNormalization", embed_layer_normalization,
           {kSetting, kSetting, kTable, kTable, kTable, kScale, kBias, kSetting})
      .takes("epsilon mask_index_type")
      .up_to_inputs(9);
}

}  // namespace burnish::importer
