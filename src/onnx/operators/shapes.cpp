#include "onnx/operators/common.h"

namespace burnish::importer {
namespace {

Axes required(std::optional<Axes> values, std::string_view name) {
  if (!values) reject("'{}' is missing", name);
  return *std::move(values);
}

Value reshape_input(const Call& n) {
  const Value& x = n[0];
  Shape shape = required(n.ints_from("shape", 1), "shape");
  if (!n.get_flag("allowzero")) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 0) shape[axis] = x.dim(axis);
    }
  }
  // An empty tensor leaves -1 open, unless its other lengths decide it.
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end() && std::ranges::count(shape, 0) > 0) {
    const auto filled = [](Shape lengths) {
      std::erase_if(lengths, [](int64_t length) { return length == 0 || length == -1; });
      return element_count(lengths);
    };
    *rest = filled(x.shape()) / filled(shape);
  }
  return reshape(x, shape);
}

Value squeeze_axes(const Call& n) {
  Axes axes = distinct_axes(n.ints_from("axes", 1).value_or(Axes()), n[0].rank());
  if (axes.empty()) {
    Shape shape = n[0].shape();
    std::erase(shape, 1);
    return reshape(n[0], shape);
  }
  std::ranges::sort(axes, std::greater());
  Value result = n[0];
  for (const int64_t axis : axes) result = squeeze(result, axis);
  return result;
}

Value unsqueeze_axes(const Call& n) {
  Axes axes = required(n.ints_from("axes", 1), "axes");
  axes = distinct_axes(axes, n[0].rank() + std::ssize(axes));
  std::ranges::sort(axes);
  Shape shape = n[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(n[0], shape);
}

Value transpose_axes(const Call& n) {
  Axes reversed = all_axes(n[0].rank());
  std::ranges::reverse(reversed);
  return transpose(n[0], distinct_axes(n.get_ints("perm", reversed), n[0].rank()));
}

Value tile(const Call& n) {
  const Value& x = n[0];
  const Axes repeats = n.read_ints(1);
  if (std::ssize(repeats) != x.rank()) reject("the repeats {} do not fit {}", to_string(repeats), to_string(x.shape()));
  Shape single, repeated, result;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      single.push_back(1);
      repeated.push_back(repeats[axis]);
    }
    single.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    result.push_back(element_count({repeats[axis], x.dim(axis)}));
  }
  return reshape(broadcast_to(reshape(x, single), repeated), result);
}

Value depth_to_space(const Call& n) {
  const Value& x = n.with_rank(0, 4);
  const int64_t block = n.get_count("blocksize");
  const int64_t channels = x.dim(1) / (block * block);
  const Value blocks =
      n.get_choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {x.dim(0), block, block, channels, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {x.dim(0), channels, block, block, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(const Call& n) {
  const Value& x = n.with_rank(0, 4);
  const int64_t block = n.get_count("blocksize");
  const int64_t height = x.dim(2) / block;
  const int64_t width = x.dim(3) / block;
  const Axes order = n.get_choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  const Value blocks = transpose(reshape(x, {x.dim(0), x.dim(1), height, block, width, block}), order);
  return reshape(blocks, {x.dim(0), x.dim(1) * block * block, height, width});
}

// Exporters join an empty cache to its first entries whatever its other lengths.
Value concatenate(const Call& n) {
  const int64_t axis = n.get_int("axis", n.opset() < 4 ? std::optional(1) : std::nullopt);
  Values parts = n.tensors();
  std::erase_if(parts, [&](const Value& part) { return part.dim(axis) == 0; });
  return concat(parts.empty() ? n.tensors() : parts, axis);
}

}  // namespace

void add_shapes(Registry& registry) {
  registry.add("Identity", [](const Call& n) { return Items{n.item(0)}; });
  registry.add("Reshape", reshape_input).takes("allowzero shape");
  registry.add("Flatten", [](const Call& n) { return flatten_at(n[0], n.get_int("axis", 1)); }).takes("axis");
  registry.add("Squeeze", squeeze_axes).takes("axes");
  registry.add("Unsqueeze", unsqueeze_axes).takes("axes");
  registry.add("Transpose", transpose_axes).takes("perm");
  registry.add("Expand",
               [](const Call& n) { return broadcast_to(n[0], broadcast_shapes(n[0].shape(), n.read_ints(1))); });
  registry.add("Tile", tile);
  registry.add("DepthToSpace", depth_to_space).takes("blocksize mode");
  registry.add("SpaceToDepth", space_to_depth).takes("blocksize mode");
  registry.add("Concat", concatenate, {kData}).takes("axis");
}

}  // namespace burnish::importer
