#include "onnx/operators/common.h"
#include "onnx/operators/strings.h"
#include "onnx/sparse_tensors.h"

namespace burnish::importer {
namespace {

Value stored_constant(const Call& n) {
  if (n.has_input(0)) return spread_values(n);
  if (n.has("sparse_value")) return constant(n.get_tensor("sparse_value"));
  if (n.has("value_float")) return scalar(n.get_float("value_float"), DType::Float32);
  if (n.has("value_int")) return reshape(integers({n.get_int("value_int")}), {});
  if (n.has("value_ints")) return integers(n.get_ints("value_ints"));
  if (n.has("value_floats")) {
    const std::vector<double> values = n.get_floats("value_floats");
    return numbers({std::ssize(values)}, values, DType::Float32);
  }
  if (n.has("value_string")) return as_scalar(string_constant({n.get_string("value_string")}));
  if (n.has("value_strings")) return string_constant(n.get_strings("value_strings"));
  return constant(n.get_tensor("value"));
}

Value constant_of_shape(const Call& n) {
  const Value filling = n.has("value") ? constant(n.get_tensor("value")) : scalar(0, DType::Float32);
  return broadcast_to(as_scalar(filling), n.read_ints(0));
}

Value eye_like(const Call& n) {
  const Value& x = n.with_rank(0, 2);
  const Value offsets = iota(x.dim(1)) - expand_dims(iota(x.dim(0)), 1);
  return convert(equal(offsets, static_cast<double>(n.get_int("k", 0))), n.get_dtype("dtype", x.dtype()));
}

int64_t range_length(const Call& n) {
  if (n.read_float(2) == 0) reject("the step is zero");
  long double steps = 0;  // holds every int64 exactly
  if (is_float(n[0].dtype())) {
    steps = n.read((widened(n[1]) - widened(n[0])) / widened(n[2])).get<double>(0);
  } else {
    steps = (static_cast<long double>(n.read_int(1)) - n.read_int(0)) / n.read_int(2);
  }
  if (!(steps < 0x1p56)) reject("the range has more elements than any memory holds");
  return steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0;
}

Value range(const Call& n) {
  for (const Value& input : n.tensors()) as_scalar(input);
  const Value start = widened(as_scalar(n[0]));
  const Value steps = convert(iota(range_length(n)), start.dtype());
  return convert(start + steps * widened(as_scalar(n[2])), n[0].dtype());
}

Value shape_of(const Call& n) {
  const Shape& shape = n[0].shape();
  const int64_t rank = n[0].rank();
  const auto place = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = place(n.get_int("start", 0));
  return integers({shape.begin() + start, shape.begin() + std::max(start, place(n.get_int("end", rank)))});
}

}  // namespace

void add_constants(Registry& registry) {
  registry.add("Constant", stored_constant)
      .takes(
          "sparse_value value value_float value_floats value_int value_ints value_string value_strings sparse_indices "
          "sparse_shape");
  registry.add("ConstantOfShape", constant_of_shape, {kSetting}).takes("value");
  registry.add("EyeLike", eye_like, {kUnread}).takes("dtype k");
  registry.add("Range", range, {kSetting}).takes("stash_type");
  registry.add("Shape", shape_of, {kUnread}).takes("end start");
  registry.add("Size", [](const Call& n) { return as_scalar(integers({n[0].size()})); }, {kUnread});
}

}  // namespace burnish::importer
