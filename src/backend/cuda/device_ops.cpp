#include "backend/cuda/device_ops.h"

#include "core/errors.h"
#include "graph/views.h"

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

}  // namespace burnish::cuda
