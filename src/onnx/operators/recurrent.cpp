#include <cctype>

#include "autodiff/scan.h"
#include "onnx/operators/common.h"
#include "ops/activations.h"

namespace burnish::importer {
namespace {

using Activation = std::function<Value(const Value&)>;

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kInitialHidden, kInitialCell, kPeepholes };

// Hands each activation the next of the node's alphas and betas, if it takes any.
class ActivationReader {
 public:
  explicit ActivationReader(const Call& n)
      : alphas_(n.get_floats("activation_alpha", std::vector<double>())),
        betas_(n.get_floats("activation_beta", std::vector<double>())) {}

  Activation read(const std::string& given) {
    std::string name = given;
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (name == "sigmoid") return sigmoid;
    if (name == "tanh") return [](const Value& x) { return tanh(x); };
    if (name == "relu") return relu;
    if (name == "softsign") return softsign;
    if (name == "softplus") return softplus;
    if (name == "leakyrelu") return std::bind(leaky_relu, std::placeholders::_1, next(alphas_, 0.01));
    if (name == "thresholdedrelu") return std::bind(thresholded_relu, std::placeholders::_1, next(alphas_, 1));
    if (name == "elu") return std::bind(elu, std::placeholders::_1, next(alphas_, 1));
    const bool is_hard = name == "hardsigmoid";
    const double alpha = next(alphas_, is_hard ? 0.2 : 1);
    const double beta = next(betas_, is_hard ? 0.5 : name == "affine" ? 0 : 1);
    if (is_hard) return [=](const Value& x) { return hard_sigmoid(x, alpha, beta); };
    if (name == "affine") return [=](const Value& x) { return alpha * x + beta; };
    if (name == "scaledtanh") return [=](const Value& x) { return alpha * tanh(beta * x); };
    reject("'{}' is not an activation of a recurrent layer", given);
  }

 private:
  static double next(std::vector<double>& values, double fallback) {
    if (values.empty()) return fallback;
    const double first = values.front();
    values.erase(values.begin());
    return first;
  }

  std::vector<double> alphas_, betas_;
};

// One direction of a layer.
struct Cell {
  const Call& n;
  int64_t hidden;
  Value recurrent_weights, recurrent_bias, peepholes;  // the last two may be absent
  std::vector<Activation> activations;

  Value gates(const Value& x, int64_t first, int64_t count = 1) const {
    return slice(x, -1, first * hidden, count * hidden);
  }

  Value activate(size_t which, const Value& x) const {
    return activations[which](n.has("clip") ? clamp(x, -n.get_float("clip"), n.get_float("clip")) : x);
  }
};

// Each takes the states, and the input's share of the gates.
Values simple_step(const Cell& cell, const Values& states, const Value& input) {
  return {cell.activate(0, input + matmul(states[0], cell.recurrent_weights))};
}

// The gates are update, reset and candidate.
Values gru_step(const Cell& cell, const Values& states, const Value& input) {
  const Value& h = states[0];
  const bool resets_last = cell.n.get_flag("linear_before_reset");
  const Value recurrent = resets_last ? plus(matmul(h, cell.recurrent_weights), cell.recurrent_bias)
                                      : matmul(h, cell.gates(cell.recurrent_weights, 0, 2));
  const Value update = cell.activate(0, cell.gates(input, 0) + cell.gates(recurrent, 0));
  const Value reset = cell.activate(0, cell.gates(input, 1) + cell.gates(recurrent, 1));
  const Value memory =
      resets_last ? reset * cell.gates(recurrent, 2) : matmul(reset * h, cell.gates(cell.recurrent_weights, 2));
  return {(1 - update) * cell.activate(1, cell.gates(input, 2) + memory) + update * h};
}

// The gates are input, output, forget and candidate.
Values lstm_step(const Cell& cell, const Values& states, const Value& input) {
  const Value all = input + matmul(states[0], cell.recurrent_weights);
  const auto gate = [&](int64_t index, const Value& c) {
    const Value plain = cell.gates(all, index);
    return cell.activate(0, cell.peepholes ? plain + cell.gates(cell.peepholes, index) * c : plain);
  };
  const Value taken = gate(0, states[1]);
  const Value kept = cell.n.get_flag("input_forget") ? 1 - taken : gate(2, states[1]);
  const Value c = kept * states[1] + taken * cell.activate(1, cell.gates(all, 3));
  return {gate(1, c) * cell.activations[2](c), c};
}

struct Layer {
  int64_t gates;
  size_t states;
  std::vector<std::string> default_activations;
  Values (*step)(const Cell& cell, const Values& states, const Value& input);
};

// Gives the last states, and then the hidden state of every step. A sample that has ended keeps its state.
Values run_direction(const Layer& layer, const Cell& cell, const Value& inputs, const Values& initial, bool reversed) {
  const Value lengths = cell.n.optional(kLengths);
  Values sequences{inputs};
  if (lengths) {
    require_shape(lengths, {inputs.dim(1)}, "the sequence lengths");
    sequences.push_back(less(along_axis(iota(inputs.dim(0)), 0, 3), along_axis(convert(lengths, DType::Int64), 1, 3)));
  }
  Values results = scan(initial, sequences, inputs.dim(0), reversed, [&](const Values& states, const Values& rows) {
    Values next = layer.step(cell, states, rows[0]);
    for (size_t i = 0; lengths && i < layer.states; ++i) next[i] = select(rows[1], next[i], states[i]);
    // Stacking every state spares reverse mode a second forward loop.
    for (size_t i = 0; i < layer.states; ++i) next.push_back(Value(next[i]));
    return next;
  });
  results.resize(layer.states + 1);
  if (lengths) results.back() = select(sequences[1], results.back(), 0);
  return results;
}

Values run_layer(const Call& n, const Layer& layer) {
  const bool batch_first = n.get_flag("layout");
  const auto time_first = [&](const Value& v) { return batch_first ? transpose(v, {1, 0, 2}) : v; };
  const std::string_view way = n.get_choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const Value x = widened(time_first(n.with_rank(kX, 3)));
  const int64_t hidden = n.get_count("hidden_size", n.with_rank(kR, 3).dim(2));
  const int64_t width = layer.gates * hidden;
  const std::vector<std::string> names = n.get_strings("activations", std::vector<std::string>());
  const size_t each = layer.default_activations.size();
  if (!names.empty() && names.size() < each * directions) reject("it needs {} activations", each * directions);

  ActivationReader reader(n);
  std::vector<Values> parts(layer.states + 1);
  for (int64_t direction = 0; direction < directions; ++direction) {
    const auto own = [&](const Value& both, Shape shape, std::string_view what) {
      if (!both) return Value();
      shape.insert(shape.begin(), directions);
      require_shape(both, shape, what);
      return widened(squeeze(slice(both, 0, direction, 1), 0));
    };
    Cell cell{n, hidden, matrix_transpose(own(n[kR], {width, hidden}, "R"))};
    cell.peepholes = own(n.optional(kPeepholes), {3 * hidden}, "P");
    for (size_t i = 0; i < each; ++i) {
      cell.activations.push_back(
          reader.read(names.empty() ? layer.default_activations[i] : names[direction * each + i]));
    }
    // The inputs' share of every step is one large product.
    Value inputs = matmul(x, matrix_transpose(own(n[kW], {width, x.dim(2)}, "W")));
    if (const Value bias = own(n.optional(kB), {2 * width}, "B")) {
      const Value first = slice(bias, 0, 0, width);
      cell.recurrent_bias = slice(bias, 0, width, width);
      inputs = inputs + (n.get_flag("linear_before_reset") ? first : first + cell.recurrent_bias);
    }
    Values initial;
    for (size_t i = kInitialHidden; i < kInitialHidden + layer.states; ++i) {
      initial.push_back(n.has_input(i) ? own(time_first(n[i]), {x.dim(1), hidden}, "an initial state")
                                       : zeros({x.dtype(), {x.dim(1), hidden}}));
    }
    const Values results = run_direction(layer, cell, inputs, initial, way == "reverse" || direction == 1);
    for (size_t i = 0; i < results.size(); ++i) parts[i].push_back(convert(results[i], n[kX].dtype()));
  }

  const Value all_steps = stack(parts.back(), 1);
  Values outputs{batch_first ? move_axis(all_steps, 2, 0) : all_steps};
  for (size_t i = 0; i < layer.states; ++i) outputs.push_back(time_first(stack(parts[i], 0)));
  return outputs;
}

}  // namespace

void add_recurrent(Registry& registry) {
  const auto roles = {kData, kWeights, kWeights, kBias, kSetting, kInitialState, kInitialState, kWeights};
  registry.add(
              "RNN", [](const Call& n) { return run_layer(n, {1, 1, {"Tanh"}, simple_step}); }, roles)
      .takes("activation_alpha activation_beta activations clip direction hidden_size layout output_sequence");
  registry.add(
              "GRU", [](const Call& n) { return run_layer(n, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); }, roles)
      .takes(
          "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset "
          "output_sequence");
  registry
      .add(
          "LSTM", [](const Call& n) { return run_layer(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }, roles)
      .takes(
          "activation_alpha activation_beta activations clip direction hidden_size input_forget layout "
          "output_sequence");
}

}  // namespace burnish::importer
