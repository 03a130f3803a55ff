#include "backend/cuda/device_ops.h"
#include "backend/cuda/kernels.h"
#include "core/errors.h"

namespace burnish::cuda {

bool make_library_attention(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const auto [call, refusal] = program.stream().plan(dynamic_cast<const LibraryAttention&>(*request.op).call);
  if (!call) fail("cuDNN took an attention, and then declined it: {}", refusal);
  std::vector<Strided> operands;
  std::vector<Strided> results;
  operands.reserve(request.inputs.size());
  results.reserve(request.outputs.size());
  for (size_t i = 0; i < request.inputs.size(); ++i) operands.push_back(Strided::operand(request, i));
  for (size_t i = 0; i < request.outputs.size(); ++i) results.push_back(Strided::dense(output(i), request.outputs[i]));
  add_cudnn_call(program, "cudnn", call, operands, results);
  return true;
}

}  // namespace burnish::cuda
