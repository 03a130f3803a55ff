// A two-layer graph convolutional network that finds each node's community, and learns a weight for each edge too.
// It exits with 1 if it has not learned.
#include <burnish/burnish.h>

#include <iostream>
#include <random>

using namespace burnish;

namespace {

constexpr int64_t kNodes = 2000;
constexpr int64_t kLabelled = 1000;  // the rest are held out
constexpr int64_t kClasses = 4;
constexpr int64_t kFeatures = 16;
constexpr int64_t kHidden = 32;
constexpr int64_t kEdgesPerNode = 12;

Tensor key(int64_t number) { return Tensor::of<int64_t>({}, {number}); }

// Node n is in community n % kClasses. It has an edge to itself, and most of its others stay in the community.
sparse::Matrix make_graph() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run has the same graph
  std::vector<int64_t> ends;
  for (int64_t node = 0; node < kNodes; ++node) {
    ends.insert(ends.end(), {node, node});
    for (int64_t edge = 0; edge < kEdgesPerNode; ++edge) {
      const auto other = static_cast<int64_t>(random() % kNodes);
      ends.insert(ends.end(), {node, random() % 3 == 0 ? other : other - other % kClasses + node % kClasses});
    }
  }
  const int64_t edges = std::ssize(ends) / 2;
  return sparse::Matrix::from_coo({kNodes, kNodes}, Tensor::of({edges, 2}, ends), Tensor::full({edges}, 0));
}

}  // namespace

int main() {
  const sparse::Matrix graph = make_graph();
  std::vector<int64_t> communities(kNodes);
  for (int64_t node = 0; node < kNodes; ++node) communities[node] = node % kClasses;
  const Tensor labels = Tensor::of({kNodes}, communities);
  // A node's own features say little: they are mostly noise.
  const Tensor features = one_hot(labels, kFeatures) + random_normal({kNodes, kFeatures}, key(0));

  // The weights are two layers, and a score for each edge. A softmax makes a node's edges sum to one.
  const auto predict = [&](const Tensors& w) {
    const sparse::Matrix adjacency = sparse::softmax(graph.with_values(w[2]));
    const Tensor hidden = relu(sparse::matmul(adjacency, matmul(features, w[0])));
    return sparse::matmul(adjacency, matmul(hidden, w[1]));
  };
  const auto loss = [&](const Tensors& w) {
    return cross_entropy(slice(predict(w), 0, 0, kLabelled), slice(labels, 0, 0, kLabelled));
  };
  const auto held_out_accuracy = [&](const Tensors& w) {
    const Tensor is_right = equal(argmax(predict(w), 1), labels).astype(DType::Float32);
    return mean(slice(is_right, 0, kLabelled, kNodes - kLabelled)).item();
  };

  // An edge's score touches few nodes, so it takes far longer steps than the layers do.
  const TensorFunction step = compile([&](const Tensors& w) {
    const Tensors slopes = grad(loss)(w);
    return Tensors{w[0] - 0.5 * slopes[0], w[1] - 0.5 * slopes[1], w[2] - 100 * slopes[2]};
  });
  Tensors weights{0.2 * random_normal({kFeatures, kHidden}, key(1)), 0.2 * random_normal({kHidden, kClasses}, key(2)),
                  graph.values()};
  std::cout << "held-out accuracy before: " << held_out_accuracy(weights) << '\n';
  for (int i = 0; i < 200; ++i) weights = step(weights);
  const float accuracy = held_out_accuracy(weights);
  std::cout << "held-out accuracy after: " << accuracy << '\n';

  const Tensor sides = take(labels, graph.coordinates());
  const Tensor crosses = 1 - equal(slice(sides, 1, 0, 1), slice(sides, 1, 1, 1)).astype(DType::Float32).reshape({-1});
  const float score_across = (sum(weights[2] * crosses) / sum(crosses)).item();
  const float score_within = (sum(weights[2] * (1 - crosses)) / sum(1 - crosses)).item();
  std::cout << "mean edge score within communities: " << score_within << ", across them: " << score_across << '\n';
  return accuracy > 0.9 && score_within > score_across ? 0 : 1;
}
