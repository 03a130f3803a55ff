// Tensors with no model: nested derivatives, a printed graph, and a compiled descent.
#include <burnish/burnish.h>

#include <iostream>

using namespace burnish;

int main() {
  const auto cube = [](const Tensor& x) { return x * x * x; };
  std::cout << "second derivative of x^3 at 2: " << grad(grad(cube))(Tensor::scalar(2)).item() << '\n';

  // Fit y = 2x + 1. The columns are x and a constant.
  const Tensor inputs = Tensor::of<float>({4, 2}, {0, 1, 1, 1, 2, 1, 3, 1});
  const Tensor targets = Tensor::of<float>({4}, {1, 3, 5, 7});
  const auto loss = [&](const Tensor& w) { return mean(square(matmul(inputs, w) - targets)); };
  Tensors weights{Tensor::full({2}, 0)};
  std::cout << Graph({loss(weights[0])}).to_string();

  const TensorFunction step = compile([&](const Tensors& w) { return Tensors{w[0] - 0.1 * grad(loss)(w[0])}; });
  for (int i = 0; i < 500; ++i) weights = step(weights);
  std::cout << "slope and intercept: " << to_string(weights[0]) << '\n';
}
