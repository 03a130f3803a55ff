#include "backend/cuda/kernels.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

// A team of threads takes each row, and passes over it several times while it stays in the first-level cache.
namespace burnish::cuda {
namespace {

constexpr const char* kSoftmax = R"(  float largest = -infinity(), total = 0;
  for (int at = first; at < end; at += kTeam) largest = larger<float>(largest, x[at]);
  largest = across_team<kTeam, true>(largest);
  for (int at = first; at < end; at += kTeam) total += exp(x[at] - largest);
  total = across_team<kTeam>(total);
  const float scale = kLogarithm ? log(total) : 1 / total;
  for (int at = first; at < end; at += kTeam) {
    const float value = kLogarithm ? x[at] - largest - scale : exp(x[at] - largest) * scale;
    y[at] = kGuarded && value != value ? 0 : value;
  })";

constexpr const char* kSoftmaxBackward = R"(  float total = 0;
  for (int at = first; at < end; at += kTeam) total += kLogarithm ? (float)dy[at] : y[at] * dy[at];
  total = across_team<kTeam>(total);
  for (int at = first; at < end; at += kTeam) dx[at] = kLogarithm ? dy[at] - exp((float)y[at]) * total : y[at] * (dy[at] - total);)";

constexpr const char* kLayerNorm = R"(  float total = 0, squares = 0;
  for (int at = first; at < end; at += kTeam) total += x[at];
  const float mean = across_team<kTeam>(total) / (float)length;
  for (int at = first; at < end; at += kTeam) squares += (x[at] - mean) * (x[at] - mean);
  const float inverse = 1 / sqrt(across_team<kTeam>(squares) / (float)length + epsilon);
  for (int at = first; at < end; at += kTeam) y[at] = (x[at] - mean) * inverse * scale[at - start] + bias[at - start];
  if (first != start) return;
  means[row] = mean;
  inverses[row] = inverse;)";

constexpr const char* kLayerNormBackward = R"(  const float mean = means[row], inverse = inverses[row];
  float total = 0, along = 0;
  for (int at = first; at < end; at += kTeam) {
    const float scaled = dy[at] * scale[at - start];
    total += scaled;
    along += scaled * ((x[at] - mean) * inverse);
  }
  total = across_team<kTeam>(total) / (float)length;
  along = across_team<kTeam>(along) / (float)length;
  for (int at = first; at < end; at += kTeam) {
    dx[at] = (dy[at] * scale[at - start] - total - (x[at] - mean) * inverse * along) * inverse;
  })";

using Names = std::initializer_list<const char*>;

Code over(const KernelRequest& request, std::string kind, Names inputs, Names outputs) {
  Code code(std::move(kind));
  for (size_t i = 0; i < inputs.size(); ++i) reads_input(code, inputs.begin()[i], request, i);
  for (size_t i = 0; i < outputs.size(); ++i) writes_output(code, outputs.begin()[i], request, i);
  return code;
}

}  // namespace

bool make_softmax(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  program.works_in_place([](size_t, size_t) { return true; });
  if (const auto* op = dynamic_cast<const ir::Softmax*>(request.op.get())) {
    Code code = over(request, "softmax", {"x"}, {"y"});
    code.fixed("kLogarithm", op->logarithm);
    code.fixed("kGuarded", op->guarded);
    add_rows(program, code, request.outputs[0].shape, kSoftmax);
  } else {
    Code code = over(request, "softmax_backward", {"y", "dy"}, {"dx"});
    code.fixed("kLogarithm", dynamic_cast<const ir::SoftmaxBackward&>(*request.op).logarithm);
    add_rows(program, code, request.outputs[0].shape, kSoftmaxBackward);
  }
  return true;
}

bool make_layer_norm(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const Type& type = request.outputs[0];
  if (const auto* op = dynamic_cast<const ir::LayerNorm*>(request.op.get())) {
    Code code = over(request, "layer_norm", {"x", "scale", "bias"}, {"y", "means", "inverses"});
    code.real("epsilon", static_cast<float>(op->epsilon));
    add_rows(program, code, type.shape, kLayerNorm);
    return true;
  }
  const Names operands{"x", "scale", "means", "inverses", "dy"};
  add_rows(program, over(request, "layer_norm_backward", operands, {"dx"}), type.shape, kLayerNormBackward);
  Reduction columns{ir::Fn::Add, DType::Float32, 1, type.size() / type.shape.back(), type.shape.back(), output(1)};
  add_reduction(program, columns, over(request, "reduce", operands, {}), "dy[at] * ((x[at] - means[k]) * inverses[k])");
  columns.result = output(2);
  add_reduction(program, columns, input(4), request.inputs[4].dtype);
  return true;
}

}  // namespace burnish::cuda
