#include "graph/random.h"

#include <numbers>

#include "core/errors.h"
#include "graph/elementwise.h"
#include "graph/views.h"

namespace burnish::ir {
namespace {

// The `position`-th number of the SplitMix64 sequence that starts from `seed`.
uint64_t split_mix(uint64_t seed, uint64_t position) {
  uint64_t bits = seed + (position + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

}  // namespace

std::string RandomUniform::attributes() const { return fmt::format("stream={} {}", stream, to_string(shape)); }

Types RandomUniform::infer(const Types& inputs) const {
  const Type& keys = inputs[0];
  if (keys.dtype != DType::UInt64 || keys.rank() > 1 || keys.size() == 0 || element_count(shape) % keys.size() != 0)
    reject("a random key is a uint64 scalar, not {}", to_string(keys));
  return {{DType::Float32, shape}};
}

void RandomUniform::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const int64_t each = outputs[0].size() / inputs[0].size();
  for (int64_t key = 0; key < inputs[0].size(); ++key) {
    const uint64_t seed = split_mix(split_mix(inputs[0].data<uint64_t>()[key], 0), stream);
    float* numbers = outputs[0].data<float>() + key * each;
    // 23 bits and a half are exact in float32, and reach neither end.
    for (int64_t i = 0; i < each; ++i)
      numbers[i] = (static_cast<float>(static_cast<int32_t>(split_mix(seed, i) >> 41)) + 0.5F) * 0x1p-23F;
  }
}

Value random_uniform(const Value& key, uint64_t stream, const Shape& shape) {
  return make<RandomUniform>({key}, stream, shape);
}

// Box and Muller's transform.
Value random_normal(const Value& key, uint64_t stream, const Shape& shape) {
  const Value pairs = random_uniform(key, stream, {key.size(), 2, element_count(shape) / key.size()});
  const Value radius = sqrt(-2 * log(slice(pairs, 1, 0, 1)));
  return reshape(radius * map(Fn::Cos, {2 * std::numbers::pi * slice(pairs, 1, 1, 1)}), shape);
}

}  // namespace burnish::ir
