#include "backend/cuda/kernels.h"

namespace burnish::cuda {

using backend::Epilogue;

const ir::Op& product_of(const ir::Op& op) {
  const auto* fused = dynamic_cast<const backend::WithEpilogue*>(&op);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): ops belong to nodes
  return fused != nullptr ? *fused->product : op;
}

Epilogue epilogue_of(const ir::Op& op) {
  const auto* fused = dynamic_cast<const backend::WithEpilogue*>(&op);
  return fused != nullptr ? fused->epilogue : Epilogue();
}

std::string declare_epilogue(Code& code, const KernelRequest& request) {
  const Epilogue epilogue = epilogue_of(*request.op);
  const std::string type = stored_type(request.outputs[0].dtype);
  std::string text;
  if (epilogue.bias) {
    code.reads("bias", type, input(Epilogue::kBiasPosition));
    text += "value += bias[column]; ";
  }
  if (epilogue.addend) {
    code.reads("addend", type, input(epilogue.addend_position()));
    text += "value += addend[at]; ";
  }
  if (epilogue.limit == Epilogue::Limit::None) return text;
  code.real("low", epilogue.low);
  code.real("high", epilogue.high);
  if (epilogue.limit == Epilogue::Limit::Clamp) return text + "value = smaller(larger(value, low), high);";
  code.reads("gating", type, input(epilogue.gate_position()));
  return text + "value = gate(value, gating[at], low, high);";
}

int lanes_for(const KernelRequest& request, int64_t length) {
  const auto is_aligned = [](const OperandSpec& operand) {
    return operand.alignment >= std::min<size_t>(4 * size_of(operand.dtype), 16);
  };
  return length % 4 == 0 && std::ranges::all_of(request.inputs, is_aligned) ? 4 : 1;
}

}  // namespace burnish::cuda
