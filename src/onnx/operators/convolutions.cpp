#include "onnx/operators/common.h"
#include "onnx/operators/windows.h"
#include "ops/activations.h"
#include "ops/channels_first.h"

namespace burnish::importer {
namespace {

// The window whose pads are what the transposed convolution crops. A negative one adds zeros instead.
Window transposed_window(const Call& n, const Shape& size, const Shape& lengths) {
  Window window = declared_window(n, size);
  const Axes extra = n.get_ints("output_padding", Axes(size.size(), 0));
  Shape wanted = n.get_ints("output_shape", Shape());
  if (wanted.size() == size.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (lengths.size() != size.size() || extra.size() != size.size() ||
      (!wanted.empty() && wanted.size() != size.size())) {
    reject("the input, the filters, 'output_padding' and 'output_shape' differ in their spatial axes");
  }
  element_count(extra);
  element_count(wanted);
  const std::string_view mode = n.get_choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stretched = element_count({lengths[axis], window.strides[axis]});
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const int64_t whole = stretched - window.strides[axis] + window.extent(axis) + extra[axis];
      const int64_t total = whole - (wanted.empty() ? std::min(stretched, whole) : wanted[axis]);
      window.pad_before[axis] = std::max<int64_t>(mode == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      window.pad_after[axis] = total - window.pad_before[axis];
    }
    window.pad_after[axis] -= extra[axis];
  }
  return window;
}

Value convolve_transposed(const Call& n) {
  const Value& x = n[0];
  const Value& w = n[1];
  const int64_t groups = n.get_count("group", 1);
  const Shape lengths = spatial_shape(x);
  Window window = transposed_window(n, spatial_shape(w), lengths);
  Shape shape{x.dim(0)};
  Axes added(x.rank(), 0);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    // Less than a stride of zeros at the end is input that the forward convolution would have left over.
    const int64_t missing = std::max<int64_t>(-window.pad_after[axis], 0);
    added[axis + 1] = missing < window.strides[axis] ? 0 : missing;
    shape.push_back((lengths[axis] - 1) * window.strides[axis] + window.extent(axis) - window.pad_before[axis] -
                    window.pad_after[axis] - added[axis + 1]);
    window.pad_after[axis] += missing;
  }
  shape.push_back(element_count({w.dim(1), groups}));
  const Value y = transposed_convolution(to_channels_last(x), filters_to_channels_last(w), shape, window, groups);
  if (n.has_input(2)) require_shape(n[2], {shape.back()}, "the bias");
  return to_channels_first(plus(pad(y, Axes(x.rank(), 0), added), n.optional(2)));
}

Value fused_convolution(const Call& n) {
  Value y = plus(convolve(n, n[0], n[1], n.optional(2)), n.optional(3));
  const std::string_view kind =
      n.get_choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"});
  const std::vector<double> given = n.get_floats("activation_params", std::vector<double>());
  const auto setting = [&](size_t index) {
    if (index >= given.size()) reject("'activation_params' has too few numbers for {}", kind);
    return given[index];
  };
  if (kind == "Relu") return relu(y);
  if (kind == "Tanh") return tanh(y);
  if (kind == "Sigmoid") return sigmoid(y);
  if (kind == "LeakyRelu") return leaky_relu(y, setting(0));
  if (kind == "Clip") return clamp(y, setting(0), setting(1));
  if (kind == "HardSigmoid") return hard_sigmoid(y, setting(0), setting(1));
  return y;
}

}  // namespace

void add_convolutions(Registry& registry) {
  registry.add("Conv", [](const Call& n) { return convolve(n, n[0], n[1], n.optional(2)); }, {kData, kFilters, kBias})
      .takes("auto_pad dilations group kernel_shape pads strides");
  registry.add("ConvTranspose", convolve_transposed, {kData, kFilters, kBias})
      .takes("auto_pad dilations group kernel_shape output_padding output_shape pads strides");
  registry.add("com.microsoft.FusedConv", fused_convolution, {kData, kFilters, kBias, kOperand})
      .takes("activation activation_params auto_pad dilations group kernel_shape pads strides")
      .up_to_inputs(4);
}

}  // namespace burnish::importer
