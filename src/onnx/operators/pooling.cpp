#include "onnx/operators/common.h"
#include "onnx/operators/windows.h"
#include "ops/channels_first.h"
#include "ops/norms.h"
#include "ops/pool_geometry.h"

namespace burnish::importer {
namespace {

Window pooling_window(const Call& n) { return window_over(n, n.get_ints("kernel_shape"), spatial_shape(n[0])); }

Window with_ceil_mode(const Call& n, const Window& window) {
  const bool applies = n.get_flag("ceil_mode") && n.get_string("auto_pad", "NOTSET") == "NOTSET";
  return applies ? with_partial_windows(window, n[0]) : window;
}

Values pool_largest(const Call& n) {
  const Window window = with_ceil_mode(n, pooling_window(n));
  const auto [values, taps] = max_pool(to_channels_last(n[0]), window);
  if (!n.wants(1)) return {to_channels_first(values)};
  return {to_channels_first(values), to_channels_first(tap_positions(taps, window, n[0], n.get_flag("storage_order")))};
}

Value pool_average(const Call& n) {
  const Window declared = pooling_window(n);
  const Value sums = sum_pool(to_channels_last(widened(n[0])), with_ceil_mode(n, declared));
  require_table(static_cast<double>(std::ranges::max(spatial_shape(to_channels_first(sums)))));
  return to_channels_first(
      convert(sums / tap_counts(sums, declared, n[0], n.get_flag("count_include_pad")), n[0].dtype()));
}

double norm_order(const Call& n) { return n.opset() < 2 ? n.get_float("p", 2) : double(n.get_count("p", 2)); }

Value pool_norm(const Call& n) {
  const Value powers = magnitude_power(to_channels_last(widened(n[0])), norm_order(n));
  const Value norms = norm_root(sum_pool(powers, with_ceil_mode(n, pooling_window(n))), norm_order(n));
  return to_channels_first(convert(norms, n[0].dtype()));
}

Axes spatial_axes(const Call& n) { return axes_from(2, n.with_least_rank(0, 2).rank()); }

Value global_norm(const Call& n) {
  const Value total = sum(magnitude_power(widened(n[0]), norm_order(n)), spatial_axes(n), true);
  return convert(norm_root(total, norm_order(n)), n[0].dtype());
}

// The indices refer to `output_shape`, or with none to the shape that the window implies.
Value unpool(const Call& n) {
  const Value& x = n[0];
  const Window window = pooling_window(n);
  require_shape(n[1], x.shape(), "the indices");
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = element_count({shape[axis + 2], window.strides[axis]}) - window.strides[axis] +
                      window.size[axis] - window.pad_before[axis] - window.pad_after[axis];
  }
  if (n.has_input(2)) shape = n.read_ints(2);
  const Value empty = zeros({x.dtype(), {element_count(shape)}});
  return reshape(replace_rows(empty, reshape(n[1], {x.size()}), reshape(x, {x.size()})), shape);
}

}  // namespace

void add_pooling(Registry& registry) {
  registry.add("MaxPool", pool_largest).takes("auto_pad ceil_mode dilations kernel_shape pads storage_order strides");
  registry.add("AveragePool", pool_average)
      .takes("auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides");
  registry.add("LpPool", pool_norm).takes("auto_pad ceil_mode dilations kernel_shape p pads strides");
  registry.add("GlobalMaxPool", [](const Call& n) { return reduce(Fn::Max, n[0], spatial_axes(n), true); });
  registry.add("GlobalAveragePool", [](const Call& n) { return mean(n[0], spatial_axes(n), true); });
  registry.add("GlobalLpPool", global_norm).takes("p");
  registry.add("MaxUnpool", unpool).takes("kernel_shape pads strides");
}

}  // namespace burnish::importer
