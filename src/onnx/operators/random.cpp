#include "graph/random.h"

#include <bit>

#include "onnx/operators/common.h"
#include "onnx/tracer.h"

namespace burnish::importer {
namespace {

using Distribution = Value (*)(const Value& key, uint64_t stream, const Shape& shape);

// Dropout's seed is an integer, and every other operator's a float.
Value draw(const Call& n, const Shape& shape, Distribution distribution = random_uniform) {
  const double seed = n.node().op == "Dropout" ? static_cast<double>(n.get_int("seed", 0)) : n.get_float("seed", 0);
  const auto [key, stream] = n.tracer().next_draw();
  const bool has_rows_for_keys = key.rank() == 0 || (!shape.empty() && shape[0] % key.size() == 0);
  return distribution(has_rows_for_keys ? key : reshape(slice(key, 0, 0, 1), {}),
                      stream + std::bit_cast<uint64_t>(seed), shape);
}

Type declared_type(const Call& n) { return {n.get_dtype("dtype", DType::Float32), n.get_ints("shape")}; }
Type type_like_input(const Call& n) { return {n.get_dtype("dtype", n[0].dtype()), n[0].shape()}; }

Value uniform(const Call& n, const Type& type) {
  const double low = n.get_float("low", 0);
  return convert(low + (n.get_float("high", 1) - low) * draw(n, type.shape), type.dtype);
}

Value normal(const Call& n, const Type& type) {
  return convert(n.get_float("mean", 0) + n.get_float("scale", 1) * draw(n, type.shape, random_normal), type.dtype);
}

Value bernoulli(const Call& n) {
  return convert(less(draw(n, n[0].shape()), convert(n[0], DType::Float32)), type_like_input(n).dtype);
}

// The largest of the logits with Gumbel noise added is a draw from their softmax.
Value multinomial(const Call& n) {
  const Value logits = convert(n.with_rank(0, 2), DType::Float32);
  const Value noise = -log(-log(draw(n, {logits.dim(0), n.get_count("sample_size", 1), logits.dim(1)})));
  return convert(argmax(expand_dims(logits, 1) + noise, 2), n.get_dtype("dtype", DType::Int32));
}

Values dropout(const Call& n) {
  const Value& x = n[0];
  const bool trains = !n.tracer().is_inference() && n.read_int(2, 0) != 0;
  const double ratio = trains ? n.read_float(1, 0.5) : 0;
  if (!(ratio >= 0 && ratio < 1)) reject("the ratio must be in [0, 1), not {}", ratio);
  if (ratio == 0) return {x, full({n.opset() < 10 ? x.dtype() : DType::Bool, x.shape()}, 1)};
  const Value kept = greater_equal(draw(n, x.shape()), ratio);
  return {select(kept, x * (1 / (1 - ratio)), 0), kept};
}

}  // namespace

void add_random(Registry& registry) {
  registry.add("RandomUniform", [](const Call& n) { return uniform(n, declared_type(n)); })
      .takes("dtype high low seed shape");
  registry.add("RandomNormal", [](const Call& n) { return normal(n, declared_type(n)); })
      .takes("dtype mean scale seed shape");
  registry.add("RandomUniformLike", [](const Call& n) { return uniform(n, type_like_input(n)); }, {kUnread})
      .takes("dtype high low seed");
  registry.add("RandomNormalLike", [](const Call& n) { return normal(n, type_like_input(n)); }, {kUnread})
      .takes("dtype mean scale seed");
  registry.add("Bernoulli", bernoulli, {kUnread}).takes("dtype seed");
  registry.add("Multinomial", multinomial, {kUnread}).takes("dtype sample_size seed");
  registry.add("Dropout", dropout).takes("is_test ratio seed");
}

}  // namespace burnish::importer
