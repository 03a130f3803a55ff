#include "onnx/operators/common.h"
#include "ops/channels_first.h"

// Resizing is separable: each axis in turn takes a weighted sum of a few of its elements, worked out here.
namespace burnish::importer {
namespace {

struct AxisPlan {
  int64_t axis, from, to;

  // The scale as a fraction, so that a coordinate exactly between two elements stays there.
  double numerator, denominator;
  double crop_start = 0, crop_end = 1;

  double scale() const { return numerator / denominator; }
};

struct Method {
  std::string_view mode, coordinates, rounding;
  double cubic_a = -0.75;
  bool antialias = false;
  bool excludes_outside = false;
};

double source_coordinate(const Method& method, const AxisPlan& plan, double place) {
  const auto from = static_cast<double>(plan.from);
  const double exact_length = from * plan.numerator / plan.denominator;
  const auto unscaled = [&](double x) { return x * plan.denominator / plan.numerator; };
  const std::string_view kind = method.coordinates;
  if (kind == "asymmetric") return unscaled(place);
  if (kind == "tf_half_pixel_for_nn") return unscaled(place + 0.5);
  if (kind == "align_corners") return plan.to == 1 ? 0 : place * (from - 1) / static_cast<double>(plan.to - 1);
  if (kind == "tf_crop_and_resize") {
    const double share = plan.to == 1 ? 0.5 : place / static_cast<double>(plan.to - 1);
    return (plan.crop_start + share * (plan.crop_end - plan.crop_start)) * (from - 1);
  }
  if (kind == "pytorch_half_pixel" && plan.to == 1) return 0;
  const double offset = kind == "half_pixel_symmetric" ? from / 2 * (1 - double(plan.to) / exact_length) : 0;
  return offset + unscaled(place + 0.5) - 0.5;
}

int64_t within(double place, int64_t length) {
  return place > 0 ? static_cast<int64_t>(std::min(place, static_cast<double>(length - 1))) : 0;
}

double nearest(const Method& method, const AxisPlan& plan, double x) {
  if (method.rounding == "round_prefer_floor") return std::ceil(x - 0.5);
  if (method.rounding == "round_prefer_ceil") return std::floor(x + 0.5);
  return method.rounding == "ceil" || (method.rounding == "legacy" && plan.scale() < 1) ? std::ceil(x) : std::floor(x);
}

Value resize_nearest(const Value& x, const Method& method, const AxisPlan& plan) {
  require_table(static_cast<double>(plan.to));
  Axes places(plan.to);
  const int64_t repeats = plan.to / plan.from;
  bool only_repeats = plan.to % plan.from == 0;
  for (int64_t i = 0; i < plan.to; ++i) {
    places[i] = within(nearest(method, plan, source_coordinate(method, plan, static_cast<double>(i))), plan.from);
    only_repeats = only_repeats && places[i] == i / repeats;
  }
  if (!only_repeats) return take(x, plan.axis, places);
  Shape repeated = x.shape();
  repeated.insert(repeated.begin() + plan.axis + 1, repeats);
  Shape result = x.shape();
  result[plan.axis] = plan.to;
  return reshape(broadcast_to(expand_dims(x, plan.axis + 1), repeated), result);
}

double kernel(const Method& method, double distance) {
  const double d = std::abs(distance);
  const double a = method.cubic_a;
  if (method.mode == "linear") return std::max(1 - d, 0.0);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

Value resize_smoothly(const Call& n, const Value& x, const Method& method, const AxisPlan& plan) {
  const double stretch = method.antialias ? std::min(plan.scale(), 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((method.mode == "linear" ? 1 : 2) / stretch));
  n.count_parts(2 * reach, 8);
  require_table(2 * static_cast<double>(reach) * static_cast<double>(plan.to));
  std::vector<Axes> places(2 * reach, Axes(plan.to));
  std::vector<std::vector<double>> weights(2 * reach, std::vector<double>(plan.to));
  for (int64_t i = 0; i < plan.to; ++i) {
    const double centre = source_coordinate(method, plan, static_cast<double>(i));
    double total = 0;
    for (int64_t tap = 0; tap < 2 * reach; ++tap) {
      const double place = std::floor(centre) + static_cast<double>(tap + 1 - reach);
      places[tap][i] = within(place, plan.from);
      const bool counts = !method.excludes_outside || place == static_cast<double>(places[tap][i]);
      weights[tap][i] = counts ? kernel(method, (place - centre) * stretch) : 0;
      total += weights[tap][i];
    }
    for (auto& tap : weights) tap[i] /= total != 0 ? total : 1;
  }
  Value result;
  for (int64_t tap = 0; tap < 2 * reach; ++tap) {
    const Value weight = along_axis(numbers({plan.to}, weights[tap], x.dtype()), plan.axis, x.rank());
    result = accumulate(result, take(x, plan.axis, places[tap]) * weight);
  }
  return result;
}

Value inside_crop(const Method& method, const AxisPlan& plan, int64_t rank) {
  std::vector<double> inside(plan.to);
  for (int64_t i = 0; i < plan.to; ++i) {
    const double place = source_coordinate(method, plan, static_cast<double>(i));
    inside[i] = place >= 0 && place <= static_cast<double>(plan.from - 1) ? 1 : 0;
  }
  return along_axis(numbers({plan.to}, inside, DType::Bool), plan.axis, rank);
}

Value resize_axes(const Call& n, const Method& method, std::vector<AxisPlan> plans) {
  const Value& input = n[0];
  const bool crops = method.coordinates == "tf_crop_and_resize";
  std::erase_if(plans, [&](const AxisPlan& p) { return p.scale() == 1 && p.crop_start == 0 && p.crop_end == 1; });
  Shape shape = input.shape();
  for (const AxisPlan& plan : plans) shape[plan.axis] = plan.to;
  if (element_count(shape) == 0) return zeros({input.dtype(), shape});
  if (input.size() == 0) reject("an empty tensor cannot be resized to {}", to_string(shape));

  // With channels last, whole pixels are copied, and the transposes cancel with those of the convolutions around.
  const bool is_image = input.rank() > 2 && std::ranges::all_of(plans, [](const AxisPlan& p) { return p.axis > 1; });
  const bool is_smooth = method.mode != "nearest";
  Value x = is_image ? to_channels_last(input) : input;
  if (is_smooth) x = is_float(x.dtype()) ? widened(x) : convert(x, DType::Float64);
  Value inside;
  for (AxisPlan& plan : plans) {
    if (is_image) --plan.axis;
    x = is_smooth ? resize_smoothly(n, x, method, plan) : resize_nearest(x, method, plan);
    if (!crops) continue;
    const Value line = inside_crop(method, plan, x.rank());
    inside = inside ? logical_and(inside, line) : line;
  }
  if (inside) x = select(inside, x, n.get_float("extrapolation_value", 0));
  if (is_smooth && is_integer(input.dtype())) {
    const double count = std::ldexp(1.0, bits_of(input.dtype()));
    const double least = kind_of(input.dtype()) == Kind::Signed ? -count / 2 : 0;
    x = clamp(map(Fn::Round, {x}), least, least + count - 1);
  }
  x = convert(x, input.dtype());
  return is_image ? to_channels_first(x) : x;
}

int64_t checked_length(double length) {
  if (!(length >= 0 && length <= INT32_MAX)) reject("an axis cannot be resized to the length {}", length);
  return static_cast<int64_t>(length);
}

std::vector<AxisPlan> plans_from_scales(const Value& x, const Axes& axes, const std::vector<double>& scales) {
  if (scales.size() != axes.size()) reject("it has {} scales for {} axes", scales.size(), axes.size());
  std::vector<AxisPlan> plans;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!(scales[i] > 0)) reject("a scale must be positive, not {}", scales[i]);
    // In float32, as the standard's shape inference has it: 10 * 0.7 must give 7.
    const float length = static_cast<float>(x.dim(axes[i])) * static_cast<float>(scales[i]);
    plans.push_back({axes[i], x.dim(axes[i]), scales[i] == 1 ? x.dim(axes[i]) : checked_length(length), scales[i], 1});
  }
  return plans;
}

std::vector<AxisPlan> plans_from_sizes(const Call& n, const Axes& axes, const Shape& sizes) {
  if (sizes.size() != axes.size()) reject("it has {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<AxisPlan> plans;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = n[0].dim(axes[i]);
    plans.push_back({axes[i], from, checked_length(double(sizes[i])), double(sizes[i]), double(from)});
  }
  const std::string_view policy = n.get_choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") return plans;
  const auto [least, most] = std::ranges::minmax(plans, {}, &AxisPlan::scale);
  const AxisPlan& common = policy == "not_larger" ? least : most;
  for (AxisPlan& plan : plans) {
    const double length = std::round(common.scale() * static_cast<double>(plan.from));
    plan = {plan.axis, plan.from, checked_length(length), common.numerator, common.denominator};
  }
  return plans;
}

// Upsample, and Resize in opset 10.
Value upsample(const Call& n) {
  const bool is_nearest = n.get_choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  const std::vector<double> scales =
      n.has("height_scale") ? std::vector{1.0, 1.0, n.get_float("height_scale"), n.get_float("width_scale")}
      : n.has("scales")     ? n.get_floats("scales")
                            : n.read_floats(1);
  return resize_axes(n, {is_nearest ? "nearest" : "linear", "asymmetric", "legacy"},
                     plans_from_scales(n[0], all_axes(n[0].rank()), scales));
}

// Inputs: x, the region to crop, scales, sizes.
Value resize(const Call& n) {
  if (n.opset() < 11) return upsample(n);
  const Method method{n.get_choice("mode", {"nearest", "linear", "cubic"}),
                      n.get_choice("coordinate_transformation_mode",
                                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                      n.get_choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                      n.get_float("cubic_coeff_a", -0.75),
                      n.get_flag("antialias"),
                      n.get_flag("exclude_outside")};
  const Axes axes = distinct_axes(n.get_ints("axes", all_axes(n[0].rank())), n[0].rank());
  const auto is_given = [&](size_t position) { return n.has_input(position) && n[position].size() > 0; };
  if (is_given(2) == is_given(3)) reject("it needs either scales or sizes");
  std::vector<AxisPlan> plans =
      is_given(2) ? plans_from_scales(n[0], axes, n.read_floats(2)) : plans_from_sizes(n, axes, n.read_ints(3));
  if (method.coordinates == "tf_crop_and_resize" && is_given(1)) {
    require_shape(n[1], {2 * std::ssize(axes)}, "the region");
    const std::vector<double> region = n.read_floats(1);
    for (size_t i = 0; i < plans.size(); ++i) {
      plans[i].crop_start = region[i];
      plans[i].crop_end = region[plans.size() + i];
    }
  }
  return resize_axes(n, method, plans);
}

}  // namespace

void add_resize(Registry& registry) {
  registry.add("Resize", resize)
      .takes(
          "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
          "keep_aspect_ratio_policy mode nearest_mode");
  registry.add("Upsample", upsample).takes("height_scale mode scales width_scale");
}

}  // namespace burnish::importer
