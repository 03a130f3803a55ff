#include "ops/activations.h"

#include "onnx/operators/common.h"
#include "ops/softmax.h"

namespace burnish::importer {
namespace {

// Before opset 7, a slope for each channel is a plain vector.
Value parametric_relu(const Call& n) {
  const Value& x = n[0];
  const bool by_channel = n.opset() < 7 && n[1].rank() == 1 && x.rank() > 1 && n[1].size() == x.dim(1);
  return prelu(x, by_channel ? along_axis(n[1], 1, x.rank()) : n[1]);
}

Value hardmax(const Value& x, int64_t axis) {
  if (x.size() == 0) return x;
  return convert(equal(argmax(x, axis, true), along_axis(iota(x.dim(axis)), axis, x.rank())), x.dtype());
}

// Before opset 13, all axes from `axis` on count as one.
template <Value (*Function)(const Value&, int64_t)>
Value along_classes(const Call& n) {
  const Value x = widened(n[0]);
  if (n.opset() >= 13) return convert(Function(x, n.get_int("axis", -1)), n[0].dtype());
  return convert(reshape(Function(flatten_at(x, n.get_int("axis", 1)), 1), x.shape()), n[0].dtype());
}

Value gelu_by_choice(const Call& n, const Value& x) {
  return n.get_choice("approximate", {"none", "tanh"}) == "none" ? gelu(x) : gelu_tanh(x);
}

// The gate's activation times the values.
template <class Activation>
Value gated(const Call& n, Activation activation) {
  require_shape(n[1], n[0].shape(), "the values");
  return convert(activation(widened(n[0])) * widened(n[1]), n[0].dtype());
}

}  // namespace

void add_activations(Registry& registry) {
  registry.add("Relu", [](const Call& n) { return relu(n[0]); });
  registry.add("Sigmoid", [](const Call& n) { return sigmoid(n[0]); });
  registry.add("Tanh", [](const Call& n) { return tanh(n[0]); });
  registry.add("LeakyRelu", [](const Call& n) { return leaky_relu(n[0], n.get_float("alpha", 0.01)); }).takes("alpha");
  registry.add("PRelu", parametric_relu, {kData, {Role::Bias, "slope"}});
  registry.add("ThresholdedRelu", [](const Call& n) { return thresholded_relu(n[0], n.get_float("alpha", 1)); })
      .takes("alpha");
  registry.add("Elu", [](const Call& n) { return elu(n[0], n.get_float("alpha", 1)); }).takes("alpha");
  registry.add("Celu", [](const Call& n) { return celu(n[0], n.get_float("alpha", 1)); }).takes("alpha");
  registry
      .add("Selu",
           [](const Call& n) { return selu(n[0], n.get_float("alpha", kSeluAlpha), n.get_float("gamma", kSeluGamma)); })
      .takes("alpha gamma");
  registry
      .add("HardSigmoid",
           [](const Call& n) { return hard_sigmoid(n[0], n.get_float("alpha", 0.2), n.get_float("beta", 0.5)); })
      .takes("alpha beta");
  registry.add("HardSwish", [](const Call& n) { return hard_swish(n[0]); });
  registry.add("Softplus", [](const Call& n) { return softplus(n[0]); });
  registry.add("Softsign", [](const Call& n) { return softsign(n[0]); });
  registry.add("Swish", [](const Call& n) { return swish(n[0], n.get_float("alpha", 1)); }).takes("alpha");
  registry.add("Mish", [](const Call& n) { return mish(n[0]); });
  registry.add("Gelu", [](const Call& n) { return gelu_by_choice(n, n[0]); }).takes("approximate");
  registry
      .add("GeGLU", [](const Call& n) { return gated(n, [&](const Value& x) { return gelu_by_choice(n, x); }); },
           {kData})
      .takes("approximate");
  registry
      .add("SwiGLU",
           [](const Call& n) { return gated(n, [&](const Value& x) { return swish(x, n.get_float("alpha", 1)); }); },
           {kData})
      .takes("alpha");
  registry
      .add("Shrink",
           [](const Call& n) {
             const Value x = is_float(n[0].dtype()) ? n[0] : convert(n[0], DType::Float64);
             return convert(shrink(x, n.get_float("lambd", 0.5), n.get_float("bias", 0)), n[0].dtype());
           })
      .takes("bias lambd");
  registry.add("Softmax", along_classes<softmax>).takes("axis");
  registry.add("LogSoftmax", along_classes<log_softmax>).takes("axis");
  registry.add("Hardmax", along_classes<hardmax>, {kUnread}).takes("axis");

  // Retired from the standard, but old exports hold them.
  registry.add("ScaledTanh", [](const Call& n) { return n.get_float("alpha") * tanh(n.get_float("beta") * n[0]); })
      .takes("alpha beta");
  registry
      .add("ParametricSoftplus",
           [](const Call& n) { return n.get_float("alpha") * softplus(n.get_float("beta") * n[0]); })
      .takes("alpha beta");
  registry.add("Affine", [](const Call& n) { return n.get_float("alpha", 1) * n[0] + n.get_float("beta", 0); })
      .takes("alpha beta");

  registry.add("com.microsoft.Gelu", [](const Call& n) { return gelu(n[0]); });
  registry.add("com.microsoft.BiasGelu", [](const Call& n) { return gelu(n[0] + n[1]); }, {kData, kBias});
  registry.add("com.microsoft.FastGelu", [](const Call& n) { return gelu_tanh(plus(n[0], n.optional(1))); },
               {kData, kBias});
  registry.add("com.microsoft.QuickGelu", [](const Call& n) { return swish(n[0], n.get_float("alpha", 1.702)); })
      .takes("alpha");
}

}  // namespace burnish::importer
