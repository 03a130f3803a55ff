#include "onnx/operators/windows.h"

#include "onnx/operators/common.h"
#include "ops/channels_first.h"

namespace burnish::importer {
namespace {

Axes checked(Axes values, std::string_view name, size_t count, int64_t least) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  if (values.size() != count || std::ranges::any_of(values, [&](int64_t v) { return v < least || v >= kLimit; })) {
    reject("'{}' is {}, but must be {} numbers of at least {}", name, to_string(values), count, least);
  }
  return values;
}

}  // namespace

Shape spatial_shape(const Value& x) {
  if (x.rank() < 3) reject("{} needs a batch axis, a channel axis and a spatial one", to_string(x.type()));
  return {x.shape().begin() + 2, x.shape().end()};
}

Window declared_window(const Call& n, const Shape& size) {
  const size_t rank = size.size();
  const auto list = [&](std::string_view name, size_t count, int64_t least) {
    return checked(n.get_ints(name, Axes(count, least)), name, count, least);
  };
  const Axes pads = list("pads", 2 * rank, 0);
  return {checked(size, "kernel_shape", rank, 1), list("strides", rank, 1), list("dilations", rank, 1),
          Axes(pads.begin(), pads.begin() + std::ssize(size)), Axes(pads.begin() + std::ssize(size), pads.end())};
}

Window window_over(const Call& n, const Shape& size, const Shape& lengths) {
  Window window = declared_window(n, checked(size, "kernel_shape", lengths.size(), 1));
  const std::string_view mode = n.get_choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (int64_t axis = 0; mode != "NOTSET" && axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t reach = (ceil_div(lengths[axis], stride) - 1) * stride + window.extent(axis);
    const int64_t total = mode == "VALID" ? 0 : std::max<int64_t>(reach - lengths[axis], 0);
    window.pad_before[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    window.pad_after[axis] = total - window.pad_before[axis];
  }
  return window;
}

Value convolve(const Call& n, const Value& x, const Value& w, const Value& bias) {
  const Shape size = spatial_shape(w);
  if (n.get_ints("kernel_shape", size) != size) {
    reject("'kernel_shape' is {}, but the filters are {}", to_string(n.get_ints("kernel_shape")), to_string(w.shape()));
  }
  return convolution_channels_first(x, w, bias, window_over(n, size, spatial_shape(x)), n.get_count("group", 1));
}

}  // namespace burnish::importer
