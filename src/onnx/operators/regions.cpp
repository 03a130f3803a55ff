#include <array>

#include "onnx/operators/common.h"
#include "onnx/operators/interpolation.h"
#include "onnx/operators/procedure.h"
#include "ops/channels_first.h"

namespace burnish::importer {
namespace {

// Points are laid out as [region, bin row, point row, bin column, point column].
constexpr int64_t kPointRank = 5;

struct AxisPoints {
  Value coordinates, is_near, is_read, count;
};

// Regions with fewer points in a bin than the largest has leave the rest unread.
AxisPoints points_along(const Call& n, int64_t axis, int64_t bins) {
  const bool is_centred = n.opset() >= 16 && n.get_choice("coordinate_transformation_mode",
                                                          {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto corner = [&](int64_t column) {
    return along_axis(slice(widened(n[1]), 1, column, 1), 0, kPointRank) * n.get_float("spatial_scale", 1);
  };
  const Value start = corner(1 - axis);
  const Value extent = corner(3 - axis) - start;
  const Value bin = (is_centred ? extent : maximum(extent, 1)) / static_cast<double>(bins);
  const int64_t ratio = n.get_int("sampling_ratio", 0);
  const Value count = ratio > 0 ? scalar(static_cast<double>(ratio), bin.dtype()) : map(Fn::Ceil, {bin});
  const double most = n.read(reduce(Fn::Max, count, all_axes(count.rank()))).get<double>(0);
  if (!(most <= INT16_MAX)) reject("a region's bins cannot take {} points across", most);
  const auto numbered = [&](int64_t length, int64_t at) {
    return along_axis(convert(iota(length), bin.dtype()), at, kPointRank);
  };
  const Value point = numbered(static_cast<int64_t>(std::max(most, 1.0)), 2 + 2 * axis);
  const Value divisor = maximum(count, 1);
  const Value place = start - (is_centred ? 0.5 : 0) + (numbered(bins, 1 + 2 * axis) + (point + 0.5) / divisor) * bin;
  const Value is_near =
      logical_and(greater_equal(place, -1), less_equal(place, static_cast<double>(n[0].dim(2 + axis))));
  return {place, is_near, less(point, count), divisor};
}

// Inputs: images, regions as (x1, y1, x2, y2), each region's image.
Value align_regions(const Call& n) {
  const Value images = widened(n.with_rank(0, 4));
  require_shape(n[1], {n.with_rank(2, 1).size(), 4}, "the regions");
  const AxisPoints rows = points_along(n, 0, n.get_count("output_height", 1));
  const AxisPoints columns = points_along(n, 1, n.get_count("output_width", 1));
  const bool averages = n.get_choice("mode", {"avg", "max"}) == "avg";
  const Value samples = along_axis(wrap_index(n[2], images.dim(0)), 0, kPointRank);
  Value points;
  // The standard's `max` is of the weighted neighbours, not of their sum.
  for (const Value& term : interpolation_terms(images, samples, {rows.coordinates, columns.coordinates},
                                               Interpolation::Linear, Beyond::Edge)) {
    points = points ? map(averages ? Fn::Add : Fn::Max, {points, term}) : term;
  }
  points = select(expand_dims(logical_and(rows.is_near, columns.is_near), -1), points, 0);
  const Value is_read = expand_dims(logical_and(rows.is_read, columns.is_read), -1);
  if (!averages) {
    const Value largest = reduce(Fn::Max, select(is_read, points, -kInfinity), {2, 4});
    return to_channels_first(convert(select(equal(largest, -kInfinity), 0, largest), n[0].dtype()));
  }
  const Value shares = select(is_read, points, 0) / expand_dims(rows.count * columns.count, -1);
  return to_channels_first(convert(sum(shares, {2, 4}), n[0].dtype()));
}

// Inputs: images, regions as (image, x1, y1, x2, y2).
Value pool_regions(const Call& n) {
  const Value& images = n.with_rank(0, 4);
  const int64_t count = n.with_rank(1, 2).dim(0);
  require_shape(n[1], {count, 5}, "the regions");
  const Shape bins = n.get_ints("pooled_shape");
  if (bins.size() != 2 || element_count(bins) == 0 || element_count(bins) > UINT16_MAX) {
    reject("'pooled_shape' is {}, but must be a height and a width", to_string(bins));
  }
  n.count_parts(count, 8 * element_count(bins));
  const Array regions = n.read(n[1]);
  const Type pixel{images.dtype(), {images.dim(1)}};
  Values pooled;
  for (int64_t region = 0; region < count; ++region) {
    for (int64_t bin = 0; bin < bins[0] * bins[1]; ++bin) {
      Value part = slice(images, 0, checked_index(regions.get<int64_t>(5 * region), images.dim(0)), 1);
      for (const int64_t axis : {0, 1}) {
        const auto corner = [&](int64_t column) {
          return std::round(regions.get<double>(5 * region + column) * n.get_float("spatial_scale", 1));
        };
        const double extent = std::max(corner(4 - axis) - corner(2 - axis) + 1, 1.0);
        const auto edge = [&](int64_t index) { return double(index) * extent / double(bins[axis]) + corner(2 - axis); };
        const auto inside = [&](double x) { return x > 0 ? int64_t(std::min(x, double(images.dim(2 + axis)))) : 0; };
        const int64_t index = axis == 0 ? bin / bins[1] : bin % bins[1];
        const int64_t start = inside(std::floor(edge(index)));
        part = slice(part, 2 + axis, start, inside(std::ceil(edge(index + 1))) - start);
      }
      pooled.push_back(part.size() == 0 ? zeros(pixel) : reduce(Fn::Max, part, {0, 2, 3}));
    }
  }
  const Shape shape{count, bins[0], bins[1], images.dim(1)};
  return to_channels_first(count == 0 ? zeros({images.dtype(), shape}) : reshape(stack(pooled, 0), shape));
}

struct Box {
  std::array<float, 2> low, high;

  static Box from(const float* numbers, bool is_centred) {
    Box box{};
    for (const size_t axis : {0, 1}) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      box.low[axis] = is_centred ? a - b / 2 : std::min(a, b);
      box.high[axis] = is_centred ? a + b / 2 : std::max(a, b);
    }
    return box;
  }

  float area() const { return std::max(high[0] - low[0], 0.0F) * std::max(high[1] - low[1], 0.0F); }

  // Intersection over union.
  float overlap(const Box& other) const {
    const float shared = Box{{std::max(low[0], other.low[0]), std::max(low[1], other.low[1])},
                             {std::min(high[0], other.high[0]), std::min(high[1], other.high[1])}}
                             .area();
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

struct Suppression {
  int64_t most;
  float overlap_limit, score_limit;
  bool is_centred;

  Axes survivors(const float* boxes, const float* scores, int64_t count) const {
    Axes candidates = all_axes(count);
    std::erase_if(candidates, [&](int64_t box) { return !(scores[box] > score_limit); });
    std::ranges::stable_sort(candidates, std::greater(), [&](int64_t box) { return scores[box]; });
    Axes kept;
    for (const int64_t candidate : candidates) {
      if (std::ssize(kept) == most) break;
      const Box box = Box::from(boxes + 4 * candidate, is_centred);
      const auto hides = [&](int64_t other) {
        return box.overlap(Box::from(boxes + 4 * other, is_centred)) > overlap_limit;
      };
      if (std::ranges::none_of(kept, hides)) kept.push_back(candidate);
    }
    return kept;
  }

  // (boxes, scores) -> (rows of (sample, class, box), their count)
  void operator()(const Arrays& inputs, const Arrays& outputs) const {
    const Shape& shape = inputs[1].shape();
    auto* row = outputs[0].data<int64_t>();
    for (int64_t line = 0; most > 0 && line < shape[0] * shape[1]; ++line) {
      const int64_t sample = line / shape[1];
      for (const int64_t box : survivors(inputs[0].data<float>() + sample * shape[2] * 4,
                                         inputs[1].data<float>() + line * shape[2], shape[2])) {
        row = std::ranges::copy(std::array{sample, line % shape[1], box}, row).out;
        ++*outputs[1].data<int64_t>();
      }
    }
  }
};

Value suppress_overlaps(const Call& n) {
  const Value& scores = n.with_rank(1, 3);
  require_shape(n[0], {scores.dim(0), scores.dim(2), 4}, "the boxes");
  const Suppression rule{std::clamp<int64_t>(n.read_int(2, 0), 0, scores.dim(2)),
                         static_cast<float>(n.read_float(3, 0)), static_cast<float>(n.read_float(4, -kInfinity)),
                         n.get_flag("center_point_box")};
  const Values results =
      run_procedure("SuppressOverlaps", {convert(n[0], DType::Float32), convert(scores, DType::Float32)},
                    {{DType::Int64, {scores.dim(0) * scores.dim(1) * rule.most, 3}}, {DType::Int64, {}}}, rule);
  return slice(results[0], 0, 0, n.read(results[1]).get<int64_t>(0));
}

}  // namespace

void add_regions(Registry& registry) {
  registry.add("RoiAlign", align_regions)
      .takes("coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale");
  registry.add("MaxRoiPool", pool_regions).takes("pooled_shape spatial_scale");
  registry.add("NonMaxSuppression", suppress_overlaps, {kSetting}).takes("center_point_box");
}

}  // namespace burnish::importer
