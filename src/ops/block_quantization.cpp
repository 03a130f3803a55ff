#include "ops/block_quantization.h"

#include <climits>

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {

std::string BlockFormat::text() const {
  return fmt::format("{} bits, blocks of {} in {}{}", bits, block, depth, may_round ? ", rounded" : "");
}

Types DequantizeBlocks::infer(const Types& inputs) const {
  const int64_t outputs = inputs[1].shape.at(0);
  const Type levels{DType::UInt8, {outputs, format.blocks() * format.block * format.bits / CHAR_BIT}};
  if (inputs[0] != levels || inputs[1].shape != Shape{outputs, format.blocks()} || inputs[2] != inputs[1])
    reject("{} with scales of {} is not {}", to_string(inputs[0]), to_string(inputs[1]), format.text());
  return {{inputs[1].dtype, {outputs, format.depth}}};
}

Values DequantizeBlocks::decompose(const Values& inputs) const {
  const int64_t outputs = inputs[1].dim(0);
  const Value levels =
      reshape(convert(bit_fields(inputs[0], format.bits), inputs[1].dtype()), {outputs, format.blocks(), format.block});
  const Value weights = (levels - expand_dims(inputs[2], 2)) * expand_dims(inputs[1], 2);
  return {slice(reshape(weights, {outputs, format.blocks() * format.block}), 1, 0, format.depth)};
}

Types TimesBlocks::infer(const Types& inputs) const {
  return {{inputs[0].dtype, {inputs[0].shape[0], inputs[2].shape[0]}}};
}

Values TimesBlocks::decompose(const Values& inputs) const {
  return {matmul(inputs[0], matrix_transpose(make<DequantizeBlocks>(part(inputs, 1, inputs.size()), format)))};
}

Value bit_fields(const Value& bytes, int64_t bits) {
  if (bytes.dtype() != DType::UInt8) reject("packed numbers must be uint8, not {}", bytes.dtype());
  if (bits == CHAR_BIT) return expand_dims(bytes, -1);
  const int64_t each = CHAR_BIT / bits;
  const Array fields = Array::uninitialized({DType::UInt8, {256, each}});
  for (int64_t i = 0; i < fields.size(); ++i) fields.set(i, (i / each >> (i % each * bits)) & ((1 << bits) - 1));
  return gather(constant(fields), bytes, 0);
}

}  // namespace burnish::ir
