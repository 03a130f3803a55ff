#include "api/spatial.h"

#include "api/access.h"
#include "core/errors.h"
#include "graph/views.h"

namespace burnish::api {

Axes per_axis(const Axes& given, int64_t rank, int64_t fallback, std::string_view what) {
  if (std::ssize(given) == rank) return given;
  if (given.size() > 1) reject("the {} {} do not fit {} spatial axes", what, to_string(given), rank);
  Axes repeated(rank, given.empty() ? fallback : given[0]);
  return repeated;
}

ir::Window window_of(const Shape& size, const Axes& strides, const Axes& padding, const Axes& dilations) {
  const int64_t rank = std::ssize(size);
  const Axes pads = per_axis(padding, rank, 0, "pads");
  ir::Window window{size, per_axis(strides, rank, 1, "strides"), per_axis(dilations, rank, 1, "dilations"), pads, pads};
  const auto all_from = [](const Axes& values, int64_t least) {
    return std::ranges::all_of(values, [&](int64_t value) { return value >= least && value < (1 << 30); });
  };
  if (rank == 0 || !all_from(size, 1) || !all_from(window.strides, 1) || !all_from(window.dilations, 1) ||
      !all_from(pads, 0)) {
    reject("the window ({}) needs positive sizes, strides and dilations, and no negative pads", window.text());
  }
  return window;
}

Tensor with_batch(const Tensor& x, int64_t rank, const std::function<ir::Value(const ir::Value&)>& layer) {
  if (x.rank() == rank + 2) return tensor_of(layer(value_of(x)));
  if (x.rank() == rank + 1) return tensor_of(ir::squeeze(layer(ir::expand_dims(value_of(x), 0)), 0));
  reject("{} does not have {} spatial axes after its batch and channels", to_string(x.shape()), rank);
}

}  // namespace burnish::api
