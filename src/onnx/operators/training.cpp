#include "onnx/operators/common.h"
#include "ops/softmax.h"

// The losses and optimizers that a model may hold as nodes.
namespace burnish::importer {
namespace {

// The classes are on the last axis of `logarithms`. Inputs 1 and 2 are the labels and the classes' weights.
Value negative_log_likelihood(const Call& n, const Value& logarithms) {
  require_shape(n[1], {logarithms.shape().begin(), logarithms.shape().end() - 1}, "the labels");
  const Value given = convert(n[1], DType::Int64);
  const Value ignored =
      n.has("ignore_index") ? equal(given, as_scalar(integers({n.get_int("ignore_index")}))) : scalar(0, DType::Bool);
  const Value labels = select(ignored, 0, given);
  const Value weights = select(
      ignored, 0,
      n.has_input(2) ? gather(widened(n.with_rank(2, 1)), labels, 0) : full({logarithms.dtype(), labels.shape()}, 1));
  const Value losses = scale(weights, -squeeze(take_along_axis(logarithms, expand_dims(labels, -1), -1), -1));
  const std::string_view reduction = n.get_choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return convert(losses, n[0].dtype());
  return convert(reduction == "sum" ? sum(losses) : sum(losses) / sum(weights), n[0].dtype());
}

Value classes_last(const Call& n) { return move_axis(widened(n.with_least_rank(0, 2)), 1, -1); }

Values softmax_cross_entropy(const Call& n) {
  const Value logarithms = log_softmax(classes_last(n), -1);
  return {negative_log_likelihood(n, logarithms), convert(move_axis(logarithms, -1, 1), n[0].dtype())};
}

// One tensor's share of an optimizer's inputs.
struct Update {
  Value rate, step, x, gradient;
  Values state;
};

// The inputs are the rate, the step, all tensors, all gradients and then each kind of state; the outputs are likewise.
Values optimize(const Call& n, size_t states, Values (*rule)(const Call&, const Update&)) {
  const size_t count = n.output_count() / (1 + states);
  if (n.input_count() != 2 + count * (2 + states) || n.output_count() % (1 + states) != 0) {
    reject("it needs a gradient and {} states for each tensor, and an output for each tensor and state", states);
  }
  Values outputs(n.output_count());
  for (size_t i = 0; i < count; ++i) {
    const Value& x = n[2 + i];
    Update update{convert(as_scalar(n[0]), x.dtype()), convert(as_scalar(n[1]), x.dtype()), x,
                  n[2 + count + i] + n.get_float("norm_coefficient", 0) * x};
    for (size_t kind = 0; kind < states; ++kind) update.state.push_back(n[2 + (2 + kind) * count + i]);
    const Values results = rule(n, update);
    for (size_t kind = 0; kind <= states; ++kind) outputs[kind * count + i] = results[kind];
  }
  return outputs;
}

Values adagrad(const Call& n, const Update& u) {
  const Value squares = u.state[0] + u.gradient * u.gradient;
  const Value rate = u.rate / (1 + u.step * n.get_float("decay_factor", 0));
  return {u.x - rate * u.gradient / (sqrt(squares) + n.get_float("epsilon", 1e-6)), squares};
}

Values momentum(const Call& n, const Update& u) {
  const double alpha = n.get_float("alpha");
  const Value velocity = alpha * u.state[0] + select(greater(u.step, 0), n.get_float("beta") * u.gradient, u.gradient);
  const bool looks_ahead = n.get_choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {u.x - u.rate * (looks_ahead ? u.gradient + alpha * velocity : velocity), velocity};
}

Values adam(const Call& n, const Update& u) {
  const double alpha = n.get_float("alpha", 0.9);
  const double beta = n.get_float("beta", 0.999);
  const Value first = alpha * u.state[0] + (1 - alpha) * u.gradient;
  const Value second = beta * u.state[1] + (1 - beta) * u.gradient * u.gradient;
  const Value rate = u.rate * select(greater(u.step, 0), sqrt(1 - pow(beta, u.step)) / (1 - pow(alpha, u.step)), 1);
  const Value moved = u.x - rate * first / (sqrt(second) + n.get_float("epsilon", 1e-6));
  return {times(1 - n.get_float("norm_coefficient_post", 0), moved), first, second};
}

}  // namespace

void add_training(Registry& registry) {
  registry.add("NegativeLogLikelihoodLoss", [](const Call& n) { return negative_log_likelihood(n, classes_last(n)); })
      .takes("ignore_index reduction");
  registry.add("SoftmaxCrossEntropyLoss", softmax_cross_entropy).takes("ignore_index reduction");
  registry.add("ai.onnx.preview.training.Adagrad", [](const Call& n) { return optimize(n, 1, adagrad); }, {kSetting})
      .takes("decay_factor epsilon norm_coefficient");
  registry.add("ai.onnx.preview.training.Momentum", [](const Call& n) { return optimize(n, 1, momentum); }, {kSetting})
      .takes("alpha beta mode norm_coefficient");
  registry.add("ai.onnx.preview.training.Adam", [](const Call& n) { return optimize(n, 2, adam); }, {kSetting})
      .takes("alpha beta epsilon norm_coefficient norm_coefficient_post");
}

}  // namespace burnish::importer
