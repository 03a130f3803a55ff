#include "graph/pooling.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/reductions.h"

namespace burnish::ir {

Types MaxPool::infer(const Types& inputs) const {
  if (is_complex(inputs[0].dtype)) reject("complex numbers have no order");
  const Shape shape = window.output_shape(inputs[0].shape);
  return {{inputs[0].dtype, shape}, {DType::Int32, shape}};
}

void MaxPool::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& x = inputs[0];
  const Array& y = outputs[0];
  const int64_t channels = x.shape().back();
  auto* taps = outputs[1].data<int32_t>();
  fill_with_identity(y, Fn::Max);
  std::fill_n(taps, y.size(), -1);
  with_wide_type(x.dtype(), [&]<class Wide>(Wide) {
    if constexpr (!std::is_same_v<Wide, Complex>) {
      window.for_each_tap(x.shape(), [&](int64_t y_pixel, int64_t tap, int64_t x_pixel) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          const int64_t target = y_pixel * channels + channel;
          const auto value = x.get<Wide>(x_pixel * channels + channel);
          if (taps[target] < 0 || value > y.get<Wide>(target) || std::isnan(static_cast<double>(value))) {
            y.set(target, value);
            taps[target] = static_cast<int32_t>(tap);
          }
        }
      });
    }
  });
}

Values MaxPool::jvp(const Values&, const Values& outputs, const Values& tangents) const {
  return {pool_at_taps(tangents[0], outputs[1], window), Value()};
}

Types SumPool::infer(const Types& inputs) const {
  const Shape y_shape = window.output_shape(x_shape);
  if (!is_inexact(inputs[0].dtype) || inputs[0].shape != (spreads ? y_shape : x_shape) ||
      (inputs.size() > 1 && inputs[1] != Type{DType::Int32, y_shape})) {
    reject("{} ({}) does not take {}", name(), attributes(), to_string(inputs[0]));
  }
  return {{inputs[0].dtype, spreads ? x_shape : y_shape}};
}

void SumPool::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const int64_t channels = x_shape.back();
  const int32_t* taps = inputs.size() > 1 ? inputs[1].data<int32_t>() : nullptr;
  with_wide_type(outputs[0].dtype(), [&]<class Wide>(Wide) {
    std::vector<Wide> totals(outputs[0].size());
    window.for_each_tap(x_shape, [&](int64_t y_pixel, int64_t tap, int64_t x_pixel) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t x = x_pixel * channels + channel;
        const int64_t y = y_pixel * channels + channel;
        if (taps == nullptr || taps[y] == tap) totals[spreads ? x : y] += inputs[0].get<Wide>(spreads ? y : x);
      }
    });
    for (int64_t i = 0; i < outputs[0].size(); ++i) outputs[0].set(i, totals[i]);
  });
}

Value SumPool::adjoint(const Values& inputs, const Value& cotangent) const {
  Values operands = inputs;
  operands[0] = cotangent;
  return make<SumPool>(operands, window, x_shape, !spreads);
}

Pooled max_pool(const Value& x, const Window& window) {
  const Values results = ir::apply(std::make_shared<const MaxPool>(window), {x});
  return {results[0], results[1]};
}

Value sum_pool(const Value& x, const Window& window) { return make<SumPool>({x}, window, x.shape(), false); }

Value pool_at_taps(const Value& x, const Value& taps, const Window& window) {
  return make<SumPool>({x, taps}, window, x.shape(), false);
}

}  // namespace burnish::ir
