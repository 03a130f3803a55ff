#include <thread>

#include "api/matchers.h"

namespace burnish {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor matrix() { return Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}); }

// The behaviours of BNN's test suite, under its names.

Tensor two_exponentials(const Tensors& x) { return exp(x[0] + x[1]) + exp(x[1] + x[2]); }
Tensors three_two_one(const Shape& shape) {
  return {Tensor::full(shape, 3), Tensor::full(shape, 2), Tensor::full(shape, 1)};
}

TEST(Tensor, HoldsStringsThatOutliveWhatTheyCameFrom) {
  const Tensor joined = [] {
    const Tensor words = Tensor::of_strings({2, 1}, {"ant", std::string(40, 'b')});
    Tensor result = concatenate({words, Tensor::of_strings({2, 1}, {"", "\"é\""})}, 1).reshape({4});
    compute({result});
    return result;
  }();
  EXPECT_THAT(joined.to_strings(), ElementsAre("ant", "", std::string(40, 'b'), "\"é\""));
  EXPECT_THAT(to_string(joined), HasSubstr(R"(string[4] ["ant", "", )"));
  EXPECT_THROW(joined + joined, InputError);
  EXPECT_THROW(joined.data(), InputError);
  EXPECT_THROW(Tensor::scalar(1).to_strings(), InputError);
}

TEST(Autodiff, BuildGraph) {
  const Tensors x = three_two_one({3, 3, 3});
  const Graph graph({exp(x[0] + x[1]) + exp(x[1])});
  std::vector<std::vector<std::string>> layers;
  for (const std::vector<size_t>& layer : graph.layers()) {
    layers.emplace_back();
    for (const size_t node : layer) layers.back().push_back(graph.nodes()[node].operation);
  }
  EXPECT_THAT(layers, ElementsAre(ElementsAre("Add"), ElementsAre("Exp", "Exp"), ElementsAre("Add", "Constant"),
                                  ElementsAre("Constant", "Constant")));
}

TEST(Autodiff, ComputeValue) {
  const Shape shape{1, 1000, 1000};
  EXPECT_TRUE(holds(two_exponentials(three_two_one(shape)), shape, {168.498703}));
}

TEST(Autodiff, ComputeGradientForward) {
  const Shape shape{1, 1000, 100};
  const auto partial = [&](size_t argument) {
    Tensors tangents(3, Tensor::full(shape, 0));
    tangents[argument] = Tensor::full(shape, 1);
    return jvp([](const Tensors& x) { return Tensors{two_exponentials(x)}; }, three_two_one(shape), tangents).second[0];
  };
  EXPECT_TRUE(holds(partial(0), shape, {148.413162}));
  EXPECT_TRUE(holds(partial(1), shape, {168.498703}));
}

TEST(Autodiff, ComputeGradientReverse) {
  const Shape shape{1, 1000, 100};
  const Tensors gradients = grad([](const Tensors& x) { return sum(two_exponentials(x)); })(three_two_one(shape));
  EXPECT_TRUE(holds(gradients[0], shape, {148.413162}));
  EXPECT_TRUE(holds(gradients[1], shape, {168.498703}));
  EXPECT_TRUE(holds(gradients[2], shape, {20.085537}));
}

TEST(Operations, Add) {
  const Tensors x = three_two_one({2});
  const Tensor total = x[2] + (x[0] + x[1] + x[1]);
  const Graph graph({total});
  const auto operand = [&](const Graph::Node& node, size_t i) { return graph.nodes()[node.operands.at(i)]; };
  const Graph::Node last = graph.nodes().back();
  const Graph::Node middle = operand(last, 1);
  const Graph::Node first = operand(middle, 0);
  EXPECT_THAT((std::vector{first.name, middle.name, last.name}), ElementsAre("Add_0", "Add_1", "Add_2"));
  EXPECT_EQ(operand(first, 0).results[0].data(), x[0].data());
  EXPECT_EQ(operand(first, 1).results[0].data(), x[1].data());
  EXPECT_EQ(operand(middle, 1).results[0].data(), x[1].data());
  EXPECT_EQ(operand(last, 0).results[0].data(), x[2].data());
  EXPECT_FALSE(total.is_computed());
  EXPECT_TRUE(holds(total, {2}, {8}));
}

TEST(Operations, Exp) {
  const Tensor x = Tensor::full({2}, 0);
  const Tensor twice = exp(exp(x));
  const std::vector<Graph::Node> nodes = Graph({twice}).nodes();
  ASSERT_EQ(nodes.size(), 3);
  EXPECT_EQ(nodes[0].results[0].data(), x.data());
  EXPECT_EQ(nodes[1].name, "Exp_0");
  EXPECT_THAT(nodes[1].operands, ElementsAre(0));
  EXPECT_EQ(nodes[2].name, "Exp_1");
  EXPECT_THAT(nodes[2].operands, ElementsAre(1));
  EXPECT_FALSE(twice.is_computed());
  EXPECT_TRUE(holds(twice, {2}, {std::exp(1.0)}));
}

TEST(Core, TensorOpsSum) {
  const Tensor threes = Tensor::full({2, 9, 16, 100}, 3, DType::UInt32);
  const std::vector<double> sums{6, 27, 48, 300};
  for (int64_t axis = 0; axis < 4; ++axis) {
    Shape shape = threes.shape();
    shape.erase(shape.begin() + axis);
    const Tensor summed = sum(threes, {axis});
    EXPECT_EQ(summed.dtype(), DType::UInt32);
    EXPECT_TRUE(holds(summed, shape, {sums[axis]}));
    EXPECT_EQ(sum(summed).item<uint32_t>(), 86400);
  }
}

TEST(Core, TensorOpsDivide) {
  const Tensor quotient = Tensor::full({2, 9, 16, 100}, 6, DType::UInt32) / 3;
  EXPECT_EQ(quotient.dtype(), DType::UInt32);
  EXPECT_TRUE(holds(quotient, {2, 9, 16, 100}, {2}));
}

TEST(Core, TensorOpsOneHot) {
  std::vector<uint32_t> labels;
  std::vector<double> expected(10000);
  for (uint32_t row = 0; row < 1000; ++row) expected[row * 10 + labels.emplace_back(std::min(row, 9U))] = 1;
  EXPECT_TRUE(holds(one_hot(Tensor::of({1000}, labels), 10, 1, 0), {1000, 10}, expected));
}

TEST(Core, TensorCPU) {
  EXPECT_EQ(Tensor().rank(), 0);
  const Tensor zeros = Tensor::full({3, 3, 3}, 0);
  const Tensor changed = zeros.with({1, 2, 0}, 3);
  std::vector<double> expected(27);
  expected[15] = 3;
  EXPECT_TRUE(holds(changed, {3, 3, 3}, expected));
  EXPECT_EQ(changed.at({1, -1, 0}), 3);
  EXPECT_TRUE(holds(zeros, {3, 3, 3}, {0}));
  const Tensor images = Tensor::full({100, 28, 28}, 7);
  EXPECT_TRUE(holds(images.reshape({100, 784}), {100, 784}, {7}));
  EXPECT_THROW(images.reshape({10, 78}), InputError);
}

TEST(Tensor, SharesWrappedMemoryAndKeepsItsOwnerAlive) {
  auto owner = std::make_shared<std::vector<float>>(6, 2.0F);
  const std::weak_ptr<void> watch = owner;
  Tensor tensor = Tensor::wrap(owner->data(), {2, 3}, DType::Float32, owner);
  EXPECT_EQ(tensor.reshape({-1}).data(), owner->data());
  owner.reset();
  tensor = tensor + 1;
  EXPECT_FALSE(watch.expired());
  EXPECT_TRUE(holds(tensor, {2, 3}, {3}));
  EXPECT_TRUE(watch.expired()) << "a computed tensor still holds its history";
}

TEST(Tensor, CopiesThroughStrides) {
  const std::vector<int16_t> memory{1, 2, 3, 4, 5, 6};
  EXPECT_TRUE(holds(Tensor::copy(&memory[2], {3, 2}, DType::Int16, {-1, 3}), {3, 2}, {3, 6, 2, 5, 1, 4}));
}

TEST(Tensor, ThreadsMayReadOneAtOnce) {
  const Tensor shared = exp(Tensor::full({1000}, 1));
  std::vector<const void*> seen(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (const void*& address : seen) threads.emplace_back([&] { address = shared.data(); });
  }
  EXPECT_THAT(seen, ::testing::Each(shared.data()));
  EXPECT_TRUE(holds(shared, {1000}, {std::exp(1.0)}));
}

TEST(Tensor, HoldsEmptyAxesBoolsAndComplexNumbers) {
  EXPECT_TRUE(holds(sum(Tensor::full({0, 2}, 1), {0}), {2}, {0}));
  EXPECT_THAT(greater(matrix(), 4).to_vector<bool>(), ElementsAre(false, false, false, false, true, true));
  const Tensor z = Tensor::of<std::complex<float>>({}, {{3, 4}});
  EXPECT_EQ(to_string(conj(z) * z + z), "complex64[] 28+4i");
  EXPECT_EQ(abs(z).item() + real(z).item() * imag(z).item(), 17);
}

TEST(Tensor, RejectsMistakesWhereTheyAreMade) {
  const Tensor integers = matrix().astype(DType::Int32);
  EXPECT_THAT([&] { matrix() + integers; }, is_rejected_with("float32 and int32"));
  EXPECT_THAT([&] { integers * 0.5; }, is_rejected_with("0.5 is not a value of int32"));
  EXPECT_THAT([&] { sum(equal(integers, integers)); }, is_rejected_with("not a count"));
  EXPECT_THAT([] { matrix() + Tensor::full({2}, 1); }, is_rejected_with("[2,3] and [2]"));
  EXPECT_THAT([] { matrix().at({2, 0}); }, is_rejected_with("out of range"));
  EXPECT_THAT([] { matrix().at({0}); }, is_rejected_with("each axis"));
  EXPECT_THAT([] { matrix().item(); }, is_rejected_with("not one number"));
  EXPECT_THROW(Tensor::of<float>({2}, {1, 2, 3}), InputError);
  EXPECT_THROW(Tensor::wrap(nullptr, {2}, DType::Float32), InputError);
  EXPECT_THROW(transpose(matrix(), {0, 0}), InputError);
  EXPECT_THROW(slice(matrix(), 1, 2, 2), InputError);
  EXPECT_THROW(matmul(matrix(), matrix()), InputError);
  EXPECT_THROW(take(matrix(), integers).data(), InputError);
}

TEST(Layers, RejectWhatDoesNotFit) {
  const Tensor images = Tensor::full({1, 2, 4, 4}, 1);
  const Tensor filters = Tensor::full({2, 2, 3, 3}, 1);
  const auto labels = [](int64_t second) { return Tensor::of<int64_t>({2}, {0, second}); };
  EXPECT_THAT([] { mse_loss(Tensor::full({4, 1}, 0), Tensor::full({4}, 0)); }, is_rejected_with("never broadcasts"));
  EXPECT_THROW(cross_entropy(matrix(), labels(3)).item(), InputError);
  EXPECT_THROW(cross_entropy(matrix(), labels(-1)).item(), InputError);
  EXPECT_THROW(convolution(matrix(), filters), InputError);
  EXPECT_THROW(convolution(images, filters, {}, {.strides = {1, 1, 1}}), InputError);
  EXPECT_THROW(convolution(images, filters, {}, {.groups = 0}), InputError);
  EXPECT_THROW(transposed_convolution(images, filters, {}, {}, {1}), InputError);
  EXPECT_THROW(local_convolution(images, filters), InputError);
  EXPECT_THROW(max_pool(images, {.size = {2, 2}, .strides = {0}, .ceil_mode = true}), InputError);
  EXPECT_THROW(adaptive_max_pool(images, {0, 2}), InputError);
  EXPECT_THROW(fractional_max_pool(images, {2, 2}, {4, 4}, Tensor::full({2}, 0)), InputError);
  EXPECT_THROW(glu(matrix()), InputError);
  EXPECT_THROW(dropout(matrix(), 1, labels(1)), InputError);
}

TEST(Random, DropoutAndRreluDrawFromTheirKey) {
  const auto key = [](double number) { return Tensor::scalar(number, DType::Int64); };
  const Tensor ones = Tensor::full({100000}, 1);
  const auto [total, gradient] = value_and_grad([&](const Tensor& x) { return sum(dropout(x, 0.2, key(1))); })(ones);
  EXPECT_THAT(gradient.to_vector(), ::testing::Each(::testing::AnyOf(0, 1.25)));
  EXPECT_EQ(gradient.to_vector(), dropout(ones, 0.2, key(1)).to_vector());
  EXPECT_NE(gradient.to_vector(), dropout(ones, 0.2, key(2)).to_vector());
  EXPECT_NEAR(total.item(), 100000, 800);  // five standard deviations, as below

  const Tensor slopes = grad([&](const Tensor& x) { return sum(rrelu(x, key(1))); })(-ones);
  EXPECT_EQ(slopes.to_vector(), (-rrelu(-ones, key(1))).to_vector());
  EXPECT_NEAR(min(slopes).item(), 1.0 / 8, 1e-4);
  EXPECT_NEAR(max(slopes).item(), 1.0 / 3, 1e-4);
  EXPECT_NEAR(mean(slopes).item(), (1.0 / 8 + 1.0 / 3) / 2, 1e-3);
  EXPECT_NEAR(mean(square(random_normal({100000}, key(1)))).item(), 1, 0.023);
}

TEST(Graph, PrintsAsTextAndAsGraphviz) {
  const Tensor x = matrix();
  const Graph graph({exp(x) * x});
  EXPECT_EQ(graph.to_string(),
            "Constant_0: float32[2,3] = Constant()\n"
            "Exp_0: float32[2,3] = Exp(Constant_0)\n"
            "Mul_0: float32[2,3] = Mul(Exp_0, Constant_0)\n"
            "return Mul_0\n");
  EXPECT_THAT(graph.to_graphviz(), ::testing::AllOf(::testing::StartsWith("digraph {"), HasSubstr("Exp_0 -> Mul_0;"),
                                                    HasSubstr(R"(Exp_0 [label="Exp_0\nfloat32[2,3]"];)")));
  EXPECT_EQ(to_string(x), "float32[2,3] [[1, 2, 3], [4, 5, 6]]");
}

}  // namespace
}  // namespace burnish
