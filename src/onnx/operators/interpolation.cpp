#include "onnx/operators/interpolation.h"

#include "onnx/operators/common.h"
#include "ops/channels_first.h"

namespace burnish::importer {
namespace {

struct Tap {
  Value place, weight;
};

// Places are still floats here, and may lie outside the image.
std::vector<Tap> neighbours(const Value& coordinate, Interpolation method) {
  if (method == Interpolation::Nearest) return {{map(Fn::Round, {coordinate}), scalar(1, coordinate.dtype())}};
  const Value below = map(Fn::Floor, {coordinate});
  const Value t = coordinate - below;
  if (method == Interpolation::Linear) return {{below, 1 - t}, {below + 1, t}};
  constexpr double kA = -0.75;
  const auto inner = [](const Value& d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
  const auto outer = [](const Value& d) { return kA * (((d - 5) * d + 8) * d - 4); };
  return {{below - 1, outer(1 + t)}, {below, inner(t)}, {below + 1, inner(1 - t)}, {below + 2, outer(2 - t)}};
}

Tap brought_inside(Tap tap, double length, Beyond beyond) {
  if (beyond == Beyond::Zeros) {
    tap.weight = select(logical_and(greater_equal(tap.place, 0), less(tap.place, length)), tap.weight, 0);
  } else if (beyond != Beyond::Edge && length > 1) {
    const double shift = beyond == Beyond::MirrorAtEdge ? 0.5 : 0;
    const double period = 2 * (length - 1 + 2 * shift);
    const Value phase = map(Fn::Rem, {abs(tap.place + shift), period});
    tap.place = minimum(phase, period - phase) - shift;
  }
  const Value place = select(is_nan(tap.place), 0, clamp(tap.place, 0, length - 1));
  return {convert(place, DType::Int64), tap.weight};
}

}  // namespace

Values interpolation_terms(const Value& images, const Value& samples, const Values& coordinates, Interpolation method,
                           Beyond beyond) {
  constexpr size_t kMostAxes = 5;
  if (images.rank() != std::ssize(coordinates) + 2 || coordinates.empty() || coordinates.size() > kMostAxes) {
    reject("cannot sample {} with {} coordinates", to_string(images.shape()), coordinates.size());
  }
  std::vector<Tap> corners{{samples, Value()}};
  for (int64_t axis = 0; axis < std::ssize(coordinates); ++axis) {
    const auto length = static_cast<double>(images.dim(axis + 2));
    std::vector<Tap> extended;
    for (const Tap& neighbour : neighbours(coordinates[axis], method)) {
      const Tap tap = brought_inside(neighbour, length, beyond);
      for (const Tap& corner : corners) {
        extended.push_back(
            {corner.place * length + tap.place, corner.weight ? corner.weight * tap.weight : tap.weight});
      }
    }
    corners = std::move(extended);
  }
  const Value pixels = flatten_at(to_channels_last(images), -1);
  Values terms;
  for (const Tap& corner : corners) {
    terms.push_back(scale(expand_dims(convert(corner.weight, images.dtype()), -1), gather(pixels, corner.place, 0)));
  }
  return terms;
}

Value interpolate(const Value& images, const Value& samples, const Values& coordinates, Interpolation method,
                  Beyond beyond) {
  Value total;
  for (const Value& term : interpolation_terms(images, samples, coordinates, method, beyond)) {
    total = accumulate(total, term);
  }
  return total;
}

}  // namespace burnish::importer
