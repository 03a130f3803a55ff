#include "backend/cuda/sliding.h"

#include "core/errors.h"

namespace burnish::cuda {

bool Sliding::unrolls(const ir::Window& window, const Shape& x) {
  return window.taps() <= 49 && element_count(x) >= 4096;
}

Sliding::Sliding(Code& code, const ir::Window& window, const Shape& x)
    : rank_(window.rank()), unrolls_(unrolls(window, x)) {
  const Shape y = window.output_shape(x);
  const auto number = unrolls_ ? &Code::fixed : &Code::number;
  for (int64_t axis = 0; axis < rank_; ++axis) {
    const std::string suffix = std::to_string(axis);
    code.divisor("x" + suffix, x[axis + 1]);
    code.divisor("y" + suffix, y[axis + 1]);
    code.number("pad" + suffix, window.pad_before[axis]);
    code.number("dilation" + suffix, window.dilations[axis]);
    (code.*number)("size" + suffix, window.size[axis]);
    (code.*(unrolls_ ? &Code::fixed : &Code::divisor))("stride" + suffix, window.strides[axis]);
  }
}

std::string Sliding::loops(bool to_x, const std::string& inner) const {
  const char own = to_x ? 'y' : 'x';
  const char other = to_x ? 'x' : 'y';
  std::string text = "  int sample = pixel;\n";
  for (int64_t axis = rank_ - 1; axis >= 0; --axis) {
    text += fmt::format("  const int c{0} = sample % {1}{0};\n  sample = sample / {1}{0};\n", axis, own);
  }
  std::string tap = "0";
  std::string place = "sample";
  for (int64_t axis = 0; axis < rank_; ++axis) {
    text +=
        fmt::format("{1}  for (int t{0} = 0; t{0} < size{0}; ++t{0}) {{\n", axis, unrolls_ ? "#pragma unroll\n" : "");
    if (to_x) {
      text += fmt::format("  const int o{0} = c{0} * stride{0} + t{0} * dilation{0} - pad{0};\n", axis);
    } else {
      text += fmt::format("  const int reach{0} = c{0} + pad{0} - t{0} * dilation{0};\n", axis);
      text += fmt::format("  const int o{0} = reach{0} < 0 || reach{0} % stride{0} != 0 ? -1 : reach{0} / stride{0};\n",
                          axis);
    }
    text += fmt::format("  if (!is_within(o{0}, {1}{0})) continue;\n", axis, other);
    tap = fmt::format("({1} * size{0} + t{0})", axis, tap);
    place = fmt::format("({1} * {2}{0} + o{0})", axis, place, other);
  }
  return text +
         fmt::format("    const int tap = {}, other = {};\n{}\n  {}", tap, place, inner, std::string(rank_, '}'));
}

}  // namespace burnish::cuda
