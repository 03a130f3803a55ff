#include "backend/fused_ops.h"

#include "core/errors.h"
#include "graph/functions.h"

namespace burnish::backend {

std::string FusedMap::attributes() const {
  std::string text;
  for (const Instruction& instruction : program) {
    if (!text.empty()) text += ' ';
    text += instruction.fn ? ir::function_of(*instruction.fn).name : name_of(instruction.dtype);
    text += to_string(Axes(instruction.sources.begin(), instruction.sources.end()));
  }
  return text;
}

ir::Values FusedMap::decompose(const ir::Values& inputs) const {
  ir::Values values = inputs;
  for (const Instruction& instruction : program) {
    ir::Values sources;
    for (const size_t source : instruction.sources) sources.push_back(values[source]);
    values.push_back(instruction.fn ? ir::make<ir::Elementwise>(sources, *instruction.fn)
                                    : ir::convert(sources[0], instruction.dtype));
  }
  return {values.back()};
}

std::string WithEpilogue::attributes() const {
  std::string text = product->attributes() + (epilogue.bias ? " +bias" : "") + (epilogue.addend ? " +addend" : "");
  if (epilogue.limit == Epilogue::Limit::None) return text;
  return fmt::format("{} {}({},{})", text, epilogue.limit == Epilogue::Limit::Clamp ? "clamp" : "gate", epilogue.low,
                     epilogue.high);
}

ir::Values WithEpilogue::decompose(const ir::Values& inputs) const {
  ir::Value y = ir::apply(product, {inputs[0], inputs[1]})[0];
  if (epilogue.bias) y = y + inputs[Epilogue::kBiasPosition];
  if (epilogue.addend) y = y + inputs[epilogue.addend_position()];
  if (epilogue.limit == Epilogue::Limit::Clamp) y = ir::clamp(y, epilogue.low, epilogue.high);
  if (epilogue.limit == Epilogue::Limit::Gate) {
    y = ir::map(ir::Fn::Gate, {y, inputs[epilogue.gate_position()], epilogue.low, epilogue.high});
  }
  return {y};
}

}  // namespace burnish::backend
