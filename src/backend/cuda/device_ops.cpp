#include "backend/cuda/device_ops.h"

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/softmax.h"

namespace burnish::cuda {

std::string MapGroup::attributes() const {
  return fmt::format("{} -> {} x{}", backend::FusedMap(program).attributes(),
                     to_string(Axes(results.begin(), results.end())), repeats);
}

Types MapGroup::infer(const Types& inputs) const {
  const size_t operands = inputs.size() / repeats;
  Types types;
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    for (const size_t result : results)
      types.push_back({program[result - operands].dtype, inputs[repeat * operands].shape});
  }
  return types;
}

ir::Values MapGroup::decompose(const ir::Values& inputs) const {
  const auto operands = static_cast<int64_t>(inputs.size() / repeats);
  ir::Values outputs;
  for (auto first = inputs.begin(); first != inputs.end(); first += operands) {
    for (const size_t result : results) {
      const backend::FusedMap prefix(
          {program.begin(), program.begin() + (static_cast<int64_t>(result) - operands + 1)});
      outputs.push_back(prefix.decompose({first, first + operands})[0]);
    }
  }
  return outputs;
}

Types LibraryConvolution::infer(const Types& inputs) const {
  const ir::ConvGeometry& geometry = plain.geometry;
  if (plain.direction == ir::Convolution::Direction::Forward) return {{inputs[0].dtype, geometry.y}};
  if (plain.direction == ir::Convolution::Direction::ToInput) return {{inputs[0].dtype, geometry.x}};
  Shape weights(geometry.w.begin(), geometry.w.end() - 1);
  weights.insert(weights.begin(), geometry.w.back());
  return {{inputs[0].dtype, weights}};
}

ir::Values LibraryConvolution::decompose(const ir::Values& inputs) const {
  const bool gives_weights = plain.direction == ir::Convolution::Direction::ToWeights;
  const ir::Value second = gives_weights ? inputs[1] : move_axis(inputs[1], 0, -1);
  const ir::Value result = ir::make<ir::Convolution>({inputs[0], second}, plain.direction, plain.geometry);
  return {gives_weights ? move_axis(result, -1, 0) : result};
}

std::string LibraryAttention::attributes() const { return fmt::format("{}", call.scale); }

Types LibraryAttention::infer(const Types& inputs) const {
  if (call.is_backward) return {inputs[0], inputs[1], inputs[2]};
  return {{inputs[0].dtype, {call.batch, call.queries, call.heads, call.value_depth}},
          {inputs[0].dtype, {call.batch, call.heads, call.queries}}};
}

ir::Values LibraryAttention::decompose(const ir::Values& inputs) const {
  const auto swapped = [](const ir::Value& x) { return ir::transpose(x, {0, 2, 1, 3}); };
  const ir::Value q = swapped(inputs[0]);
  const ir::Value k = swapped(inputs[1]);
  const ir::Value v = swapped(inputs[2]);
  ir::Value scores = matmul(q, matrix_transpose(k)) * call.scale;
  if (call.mask_batch != 0) scores = scores + inputs[3];
  if (!call.is_backward) return {swapped(matmul(softmax(scores, -1), v)), log_sum_exp(scores, {-1})};
  const ir::Value weights = exp(scores - expand_dims(inputs[log_sum_position()], -1));
  const ir::Value y = swapped(inputs[log_sum_position() - 1]);
  const ir::Value dy = swapped(inputs.back());
  const ir::Value slopes = (matmul(dy, matrix_transpose(v)) - sum(dy * y, {-1}, true)) * weights * call.scale;
  return {swapped(matmul(slopes, k)), swapped(matmul(matrix_transpose(slopes), q)),
          swapped(matmul(matrix_transpose(weights), dy))};
}

std::string MixedStorage::attributes() const {
  std::string text = op->attributes() + " stored as";
  for (const DType dtype : results) text += fmt::format(" {}", dtype);
  return text;
}

Types MixedStorage::infer(const Types&) const {
  Types types = op->infer(operands);
  for (size_t i = 0; i < types.size(); ++i) types[i].dtype = results[i];
  return types;
}

ir::Values MixedStorage::decompose(const ir::Values& inputs) const {
  ir::Values values = inputs;
  for (size_t i = 0; i < values.size(); ++i) values[i] = convert(values[i], operands[i].dtype);
  values = ir::apply(op, values);
  for (size_t i = 0; i < values.size(); ++i) values[i] = convert(values[i], results[i]);
  return values;
}

Types Nibbles::infer(const Types&) const {
  return {packs ? Type{DType::UInt8, {ceil_div(unpacked.size(), 2)}} : unpacked};
}

void Nibbles::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const auto* from = inputs[0].data<uint8_t>();
  auto* to = outputs[0].data<uint8_t>();
  for (int64_t i = 0, count = unpacked.size(); i < count; ++i) {
    if (packs) {
      to[i / 2] = i % 2 == 0 ? from[i] & 15 : to[i / 2] | from[i] << 4;
    } else {
      outputs[0].set(i, int64_t{from[i / 2] >> i % 2 * 4});  // which keeps the low bits
    }
  }
}

}  // namespace burnish::cuda
