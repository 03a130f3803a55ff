#include "graph/window.h"

#include "core/errors.h"

namespace burnish::ir {

Window Window::of(const Shape& size) {
  const Axes ones(size.size(), 1);
  const Axes zeros(size.size(), 0);
  return {size, ones, ones, zeros, zeros};
}

Shape Window::output_shape(const Shape& input) const {
  constexpr int64_t kLimit = int64_t{1} << 30;  // keeps every product below within 64 bits
  const auto all_from = [&](const Axes& values, int64_t least) {
    bool fits = values.size() == size.size();
    for (const int64_t value : values) fits = fits && value >= least && value < kLimit;
    return fits;
  };
  if (rank() == 0 || std::ssize(input) != rank() + 2 || !all_from(size, 1) || !all_from(strides, 1) ||
      !all_from(dilations, 1) || !all_from(pad_before, 0) || !all_from(pad_after, 0)) {
    reject("the window ({}) is not valid for a channels-last input {}", text(), to_string(input));
  }
  Shape output = input;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    const int64_t room = input[axis + 1] + pad_before[axis] + pad_after[axis] - extent(axis);
    if (room < 0) reject("the window ({}) is larger than the padded channels-last input {}", text(), to_string(input));
    output[axis + 1] = room / strides[axis] + 1;
  }
  return output;
}

void Window::for_each_tap(const Shape& input, const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  const Shape output = output_shape(input);
  const int64_t pixels = element_count(output, 0, rank() + 1);
  const int64_t tap_count = taps();
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t tap = 0; tap < tap_count; ++tap) {
      int64_t pixel_rest = pixel;
      int64_t tap_rest = tap;
      int64_t source = 0;
      int64_t stride = 1;
      bool inside = true;
      for (int64_t axis = rank() - 1; axis >= 0 && inside; --axis) {
        const int64_t place =
            pixel_rest % output[axis + 1] * strides[axis] + tap_rest % size[axis] * dilations[axis] - pad_before[axis];
        inside = place >= 0 && place < input[axis + 1];
        source += place * stride;
        stride *= input[axis + 1];
        pixel_rest /= output[axis + 1];
        tap_rest /= size[axis];
      }
      if (inside) visit(pixel, tap, source + pixel_rest * stride);
    }
  }
}

std::string Window::text() const {
  return fmt::format("size={} strides={} dilations={} pads={}{}", to_string(size), to_string(strides),
                     to_string(dilations), to_string(pad_before), to_string(pad_after));
}

}  // namespace burnish::ir
