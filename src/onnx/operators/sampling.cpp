#include "onnx/operators/common.h"
#include "onnx/operators/interpolation.h"
#include "onnx/operators/windows.h"
#include "ops/channels_first.h"

namespace burnish::importer {
namespace {

Value sample_grid(const Call& n) {
  const Value x = is_float(n.with_least_rank(0, 3).dtype()) ? widened(n[0]) : convert(n[0], DType::Float64);
  const Value grid = widened(n.with_rank(1, x.rank()));
  const int64_t axes = x.rank() - 2;
  if (grid.dim(0) != x.dim(0) || grid.dim(-1) != axes) {
    reject("the grid {} does not fit the input {}", to_string(grid.shape()), to_string(x.shape()));
  }
  const bool aligns_corners = n.get_flag("align_corners");
  Values coordinates;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const auto length = static_cast<double>(x.dim(axis + 2));
    const Value from_start = squeeze(slice(grid, -1, axes - 1 - axis, 1), -1) + 1;
    coordinates.push_back(aligns_corners ? from_start / 2 * (length - 1) : (from_start * length - 1) / 2);
  }
  const std::string_view mode = n.get_choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = n.get_choice("padding_mode", {"zeros", "border", "reflection"});
  const Interpolation method = mode == "nearest"          ? Interpolation::Nearest
                               : mode.ends_with("linear") ? Interpolation::Linear
                                                          : Interpolation::Cubic;
  const Beyond mirror = aligns_corners ? Beyond::MirrorAtCentre : Beyond::MirrorAtEdge;
  const Beyond beyond = padding == "zeros" ? Beyond::Zeros : padding == "border" ? Beyond::Edge : mirror;
  const Value y = interpolate(x, along_axis(iota(x.dim(0)), 0, axes + 1), coordinates, method, beyond);
  return to_channels_first(convert(y, n[0].dtype()));
}

Value affine_grid(const Call& n) {
  const Value theta = widened(n[0]);
  const Shape size = n.read_ints(1);
  if (size.size() != 4 && size.size() != 5) reject("the size {} must have 4 or 5 entries", to_string(size));
  const Shape lengths(size.begin() + 2, size.end());
  const int64_t axes = std::ssize(lengths);
  require_shape(theta, {size[0], axes, axes + 1}, "theta");
  Values columns;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const auto length = static_cast<double>(lengths[axis]);
    const Value places = convert(iota(lengths[axis]), theta.dtype());
    const Value line =
        n.get_flag("align_corners") ? places * (2 / std::max(length - 1, 1.0)) - 1 : (2 * places + 1) / length - 1;
    columns.push_back(broadcast_to(along_axis(line, axis, axes), lengths));
  }
  columns.push_back(full({theta.dtype(), lengths}, 1));
  Shape shape = lengths;
  shape.insert(shape.begin(), size[0]);
  shape.push_back(axes);
  return convert(reshape(matmul(flatten_at(stack(columns, -1), -1), matrix_transpose(theta)), shape), n[0].dtype());
}

// [taps, output pixels]: where each tap of each window lies along one axis.
Value tap_coordinates(const Window& window, const Shape& output, int64_t axis) {
  const int64_t rank = window.rank();
  const Value taps = along_axis(iota(window.size[axis]), axis, 2 * rank) * static_cast<double>(window.dilations[axis]);
  const Value starts =
      along_axis(iota(output[axis]), rank + axis, 2 * rank) * static_cast<double>(window.strides[axis]);
  Shape shape = window.size;
  shape.insert(shape.end(), output.begin(), output.end());
  return flatten_at(broadcast_to(taps + starts - static_cast<double>(window.pad_before[axis]), shape), rank);
}

Shape window_counts(const Window& window, Shape lengths) {
  lengths.insert(lengths.begin(), 1);
  lengths.push_back(1);
  const Shape output = window.output_shape(lengths);
  return {output.begin() + 1, output.end() - 1};
}

// Inputs: x, filters, offsets, bias, mask.
Value deformable_convolution(const Call& n) {
  const Value x = widened(n[0]);
  const Value w = widened(n[1]);
  const Window window = window_over(n, spatial_shape(w), spatial_shape(x));
  const Shape output = window_counts(window, spatial_shape(x));
  const int64_t batch = x.dim(0);
  const int64_t pixels = element_count(output);
  const int64_t groups = n.get_count("group", 1);
  const int64_t offset_groups = n.get_count("offset_group", 1);
  const int64_t images = element_count({batch, offset_groups});

  // Each group of channels with offsets of its own is sampled as an image of its own.
  Shape split_shape = x.shape();
  split_shape[0] = images;
  split_shape[1] /= offset_groups;
  const Value offsets = reshape(widened(n[2]), {images, window.taps(), window.rank(), pixels});
  Values coordinates;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    coordinates.push_back(squeeze(slice(offsets, 2, axis, 1), 2) +
                          convert(tap_coordinates(window, output, axis), offsets.dtype()));
  }
  Value samples = interpolate(reshape(x, split_shape), along_axis(iota(images), 0, 3), coordinates,
                              Interpolation::Linear, Beyond::Zeros);
  if (n.has_input(4)) samples = samples * reshape(widened(n[4]), {images, window.taps(), pixels, 1});

  const int64_t depth = element_count(w.shape(), 1, w.rank());
  const Value columns = reshape(to_channels_first(samples), {batch, groups, depth, pixels});
  Shape shape{batch, w.dim(0)};
  shape.insert(shape.end(), output.begin(), output.end());
  const Value y = reshape(matmul(reshape(w, {groups, w.dim(0) / groups, depth}), columns), shape);
  return convert(n.has_input(3) ? y + along_axis(widened(n[3]), 1, y.rank()) : y, n[0].dtype());
}

Value columns_to_image(const Call& n) {
  const Value& x = n.with_rank(0, 3);
  const Shape lengths = n.read_ints(1);
  const Window window = window_over(n, n.read_ints(2), lengths);
  const Shape output = window_counts(window, lengths);
  // The columns are added into the padded image, which is then cropped.
  Shape padded{x.dim(0), x.dim(1) / window.taps()};
  Axes before(2, 0), after(2, 0);
  Value positions = scalar(0, DType::Int64);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    padded.push_back(lengths[axis] + window.pad_before[axis] + window.pad_after[axis]);
    before.push_back(-window.pad_before[axis]);
    after.push_back(-window.pad_after[axis]);
    positions = positions * double(padded.back()) + tap_coordinates(window, output, axis) - double(before.back());
  }
  const Value columns = reshape(x, {padded[0], padded[1], window.taps(), element_count(output)});
  const Value image = scatter(Fn::Add, columns, positions, 2, element_count(padded, 2, std::ssize(padded)));
  return pad(reshape(image, padded), before, after);
}

}  // namespace

void add_sampling(Registry& registry) {
  registry.add("GridSample", sample_grid, {kData, {Role::Statistic, "grid"}}).takes("align_corners mode padding_mode");
  registry.add("AffineGrid", affine_grid).takes("align_corners");
  registry.add("DeformConv", deformable_convolution, {kData, kFilters, kData, kBias, kOperand})
      .takes("dilations group kernel_shape offset_group pads strides");
  registry.add("Col2Im", columns_to_image).takes("dilations pads strides");
}

}  // namespace burnish::importer
