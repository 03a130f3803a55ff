// Usage: layer_driver FOLDER. For each CASE.VARIANT.npz there, it applies that case's layer and writes
// CASE.VARIANT.out. The input holds arguments x0, x1, ..., a tangent t0, t1, ... for each, and a cotangent c. The
// output holds the result y, its tangent, and the arguments' gradients g0, g1, ... The cases are those of
// test_layers.py.
#include <burnish/burnish.h>

#include <filesystem>
#include <iostream>

namespace {

using namespace burnish;
using X = const Tensors&;
using Cases = std::map<std::string, Tensor (*)(X)>;

Tensor joined(const Tensors& parts) { return flatten_parameters(parts); }

Cases operations() {
  return {
      {"arithmetic", [](X x) { return (x[0] - x[1]) * x[0] / (2 + square(x[1])) + -x[0]; }},
      {"powers", [](X x) { return joined({sqrt(x[0]), pow(x[0], x[1]), log(x[0]), log1p(x[0]), expm1(x[1])}); }},
      {"curves", [](X x) { return joined({exp(x[0]), sin(x[0]), cos(x[0]), erf(x[0]), floor(x[0]), abs(x[0])}); }},
      {"extremes", [](X x) { return joined({maximum(x[0], x[1]), minimum(x[0], 0.25), max(x[0]), min(x[0], {0})}); }},
      {"comparisons",
       [](X x) {
         return joined({where(less(x[0], x[1]), x[0], 2), where(greater_equal(x[0], 0), 1, x[1]),
                        where(equal(argmax(x[0], 1, true), 2), x[0], x[1])});
       }},
      {"reductions", [](X x) { return joined({sum(x[0], {0, -1}), mean(x[0], {1}, true), mean(x[0])}); }},
      {"views",
       [](X x) { return concatenate({slice(transpose(x[0], {-1, 0}), 0, 3, 2, -2), broadcast_to(x[1], {2, 3})}, 1); }},
      {"matmul", [](X x) { return matmul(x[0], x[1]); }},
      {"lookup_table", [](X x) { return take(x[0], x[1]); }},
      {"unflatten", [](X x) { return unflatten_parameters(joined(x) * 2, x)[1]; }},
  };
}

Cases activations() {
  return {
      {"tanh", [](X x) { return tanh(x[0]); }},
      {"hard_tanh", [](X x) { return clamp(x[0], -1, 1); }},
      {"relu", [](X x) { return relu(x[0]); }},
      {"relu6", [](X x) { return relu6(x[0] * 4); }},
      {"leaky_relu", [](X x) { return leaky_relu(x[0], 0.1); }},
      {"prelu", [](X x) { return prelu(x[0], x[1]); }},
      {"rrelu", [](X x) { return rrelu(x[0]); }},
      {"threshold", [](X x) { return threshold(x[0], 0.3, -2); }},
      {"soft_shrink", [](X x) { return soft_shrink(x[0]); }},
      {"elu", [](X x) { return elu(x[0], 0.1); }},
      {"selu", [](X x) { return selu(x[0]); }},
      {"gelu", [](X x) { return gelu(x[0]); }},
      {"silu", [](X x) { return silu(x[0]); }},
      {"sigmoid", [](X x) { return sigmoid(x[0]); }},
      {"log_sigmoid", [](X x) { return log_sigmoid(x[0] * 30); }},
      {"hard_sigmoid", [](X x) { return hard_sigmoid(x[0] * 3, 1.0 / 6); }},
      {"scaled_tanh", [](X x) { return scaled_tanh(x[0], 2, 1.5); }},
      {"softplus", [](X x) { return joined({softplus(x[0]), softplus(x[0], 2)}); }},
      {"parametric_softplus", [](X x) { return parametric_softplus(x[0], 2, 1.5); }},
      {"softsign", [](X x) { return softsign(x[0]); }},
      {"glu", [](X x) { return glu(x[0], 2); }},
      {"softmax", [](X x) { return joined({softmax(x[0]), softmax(x[0], 1)}); }},
      {"log_softmax", [](X x) { return joined({log_softmax(x[0]), log_softmax(x[0], 1)}); }},
  };
}

Cases convolutions() {
  return {
      {"convolution", [](X x) { return convolution(x[0], x[1], x[2], {.strides = {2}, .padding = {1}}); }},
      {"dilated_convolution", [](X x) { return convolution(x[0], x[1], {}, {{1, 2}, {2, 0}, {2, 3}}); }},
      {"grouped_convolution", [](X x) { return convolution(x[0], x[1], x[2], {.groups = 3}); }},
      {"transposed_convolution", [](X x) { return transposed_convolution(x[0], x[1], x[2], {{2}, {1}, {2}, 2}, {1}); }},
      {"local_convolution", [](X x) { return local_convolution(x[0], x[1], x[2], {{2, 1}, {1, 0}, {1, 2}}); }},
  };
}

PoolOptions window(int64_t rank, bool ceil_mode = false) { return {Shape(rank, 3), {2}, {1}, {}, ceil_mode}; }

Cases pools() {
  return {
      {"max_pool", [](X x) { return max_pool(x[0], window(x[0].rank() - 2)); }},
      {"dilated_max_pool", [](X x) { return max_pool(x[0], {{2, 3}, {2}, {1}, {2, 1}, true}); }},
      {"max_pool_indices", [](X x) { return max_pool_indices(x[0], window(2, true)).astype(x[0].dtype()); }},
      {"max_unpool", [](X x) { return max_unpool(x[1], max_pool_indices(x[0], {{2, 2}}), {4, 7}); }},
      {"average_pool", [](X x) { return average_pool(x[0], window(x[0].rank() - 2, true)); }},
      {"average_pool_inside", [](X x) { return average_pool(x[0], window(2, true), false); }},
      {"lp_pool", [](X x) { return joined({lp_pool(x[0], {{2, 3}}), lp_pool(x[0], {{2, 2}, {1}}, 4)}); }},
      {"feature_lp_pool", [](X x) { return feature_lp_pool(x[0], 1, 3, 2, 3); }},
      {"subsampling", [](X x) { return subsampling(x[0], x[1], x[2], {{2, 3}, {2}}); }},
      {"adaptive_max_pool", [](X x) { return adaptive_max_pool(x[0], {3, 9}); }},
      {"adaptive_average_pool", [](X x) { return adaptive_average_pool(x[0], {3, 1, 9}); }},
      {"fractional_max_pool", [](X x) { return fractional_max_pool(x[0], {2, 3}, {4, 5}, x[1]); }},
  };
}

Cases layers() {
  return {
      {"linear", [](X x) { return linear(x[0], x[1], x[2]); }},
      {"sparse_linear", [](X x) { return sparse_linear(x[0], x[1], x[2], x[3]); }},
      {"index_linear",
       [](X x) {
         const auto [y, largest] = index_linear(x[0], x[1], x[2], x[3]);
         return joined({y, largest});
       }},
      {"euclidean", [](X x) { return euclidean(x[0], x[1]); }},
      {"weighted_euclidean", [](X x) { return euclidean(x[0], x[1], x[2]); }},
      {"batch_norm", [](X x) { return batch_norm(x[0], x[1], x[2], {x[3], x[4]}); }},
      {"batch_norm_training",
       [](X x) {
         const auto [y, running] = batch_norm_training(x[0], x[1], x[2], {x[3], x[4]});
         return joined({y, running.mean, running.variance});
       }},
      {"layer_norm", [](X x) { return layer_norm(x[0], x[1], x[2]); }},
      {"local_response_norm", [](X x) { return local_response_norm(x[0], 3, 0.5, 0.75, 2); }},
      {"upsample_nearest", [](X x) { return upsample_nearest(x[0], {7, 8}); }},
      {"upsample_bilinear", [](X x) { return upsample_linear(x[0], {7, 2}, false); }},
      {"upsample_trilinear", [](X x) { return upsample_linear(x[0], {5, 1, 9}); }},
      {"pad_constant", [](X x) { return pad(x[0], {1, -1}, {2, 3}, PadMode::Constant, 1.5); }},
      {"pad_reflect", [](X x) { return pad(x[0], {1, 0}, {2, 3}, PadMode::Reflect); }},
      {"pad_edge", [](X x) { return pad(x[0], {1, -1}, {2, 3}, PadMode::Edge); }},
  };
}

Cases losses() {
  return {
      {"cross_entropy", [](X x) { return cross_entropy(x[0], x[1]); }},
      {"smoothed_cross_entropy", [](X x) { return cross_entropy(x[0], x[1], {{}, stop_gradient(x[2]), 1, 0.2}); }},
      {"soft_cross_entropy", [](X x) { return cross_entropy(x[0], x[1], {.label_smoothing = 0.1}); }},
      {"nll_loss", [](X x) { return nll_loss(x[0], x[1], {.weights = stop_gradient(x[2]), .ignore_index = 2}); }},
      {"unreduced_nll_loss", [](X x) { return nll_loss(x[0], x[1], {.axis = -1, .reduction = Reduction::None}); }},
      {"ctc_loss",
       [](X x) {
         return joined({ctc_loss(x[0], x[1], x[2], x[3], {.zero_infinity = true}),
                        ctc_loss(x[0], x[1], x[2], x[3], {.zero_infinity = true, .reduction = Reduction::None})});
       }},
      {"last_blank_ctc_loss", [](X x) { return ctc_loss(x[0], x[1], x[2], x[3], {4, false, Reduction::Sum}); }},
      {"mse_loss", [](X x) { return joined({mse_loss(x[0], x[1]), mse_loss(x[0], x[1], Reduction::Sum)}); }},
      {"l1_loss", [](X x) { return joined({l1_loss(x[0], x[1]), l1_cost(x[0])}); }},
      {"huber_loss", [](X x) { return joined({huber_loss(x[0], x[1]), huber_loss(x[0], x[1], 0.5)}); }},
      {"bce_loss", [](X x) { return bce_loss(x[0], x[1], stop_gradient(x[2])); }},
      {"bce_with_logits_loss", [](X x) { return bce_with_logits_loss(x[0] * 40, x[1]); }},
      {"kl_div_loss", [](X x) { return kl_div_loss(x[0], stop_gradient(relu(x[1]))); }},
      {"margin_loss", [](X x) { return margin_loss(x[0], x[1]); }},
      {"soft_margin_loss", [](X x) { return soft_margin_loss(x[0], x[1]); }},
      {"multi_label_margin_loss", [](X x) { return multi_label_margin_loss(x[0], x[1]); }},
  };
}

TensorMap differentiate(Tensor (*layer)(X), const TensorMap& given) {
  Tensors arguments;
  Tensors tangents;
  for (int i = 0; given.contains("x" + std::to_string(i)); ++i) {
    arguments.push_back(given.at("x" + std::to_string(i)));
    tangents.push_back(given.at("t" + std::to_string(i)));
  }
  const TensorFunction function = [&](X x) { return Tensors{layer(x)}; };
  const auto [results, gradients] = vjp(function, arguments, {given.at("c")});
  TensorMap found{{"y", results[0]}, {"tangent", jvp(function, arguments, tangents).second[0]}};
  for (size_t i = 0; i < gradients.size(); ++i) found["g" + std::to_string(i)] = gradients[i];
  return found;
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  Cases cases;
  for (Cases family : {operations(), activations(), convolutions(), pools(), layers(), losses()}) cases.merge(family);
  for (const auto& entry : std::filesystem::directory_iterator(words[1])) {
    std::filesystem::path path = entry.path();
    if (path.extension() != ".npz") continue;
    try {
      const TensorMap found = differentiate(cases.at(path.stem().stem()), Dataset::load(path).arrays());
      save_npz(path.replace_extension(".out"), found);
    } catch (const std::exception& error) {
      std::cout << path.stem().string() << ": " << error.what() << '\n';
    }
  }
}
