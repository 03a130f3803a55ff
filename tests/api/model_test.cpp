#include <onnx/defs/parser.h>
#include <unistd.h>

#include <future>

#include "api/matchers.h"

namespace burnish {
namespace {

// out = (x w)², for w = [1, 2].
Model load_model() {
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, R"(
    <ir_version: 8, opset_import: ["": 17]>
    model (float[N,2] x) => (float[N,1] out) <float[2,1] w = {1, 2}> {
      product = MatMul(x, w)
      out = Mul(product, product)
    })");
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  const std::string bytes = proto.SerializeAsString();
  return Model::load(std::as_bytes(std::span(bytes)), {.threads = 1});
}

Tensor rows() { return Tensor::of<float>({2, 2}, {1, 1, 2, 0}); }
Dataset zero_targets() { return Dataset({{"x", rows()}, {"y", Tensor::full({2}, 0)}}); }

// The loss is the mean of (x w)⁴: 48.5 at first, with a gradient of [86, 54].
TrainOptions descent() { return {.loss = "mse", .optimizer = "sgd", .learning_rate = 0.001, .steps = 5}; }

TEST(Model, RunsAndConvertsItsInputs) {
  const Model model = load_model();
  EXPECT_TRUE(holds(model.run({{"x", rows()}}).at("out"), {2, 1}, {9, 4}));
  EXPECT_TRUE(holds(model.run({{"x", Tensor::of<double>({1, 2}, {0, 2})}}).at("out"), {1, 1}, {16}));
}

TEST(Model, GivesBothModesForInputsAndWeights) {
  const Model model = load_model();
  const TensorMap inputs{{"x", rows()}};
  const TensorMap gradients = model.vjp(inputs, {{"out", Tensor::of<float>({2, 1}, {1, 10})}}, {"w", "x"});
  EXPECT_TRUE(holds(gradients.at("w"), {2, 1}, {86, 6}));
  EXPECT_TRUE(holds(gradients.at("x"), {2, 2}, {6, 12, 40, 80}));
  const Tensor ones = Tensor::full({2, 1}, 1);
  EXPECT_TRUE(holds(model.vjp(inputs, {{"out", ones}}, {"w"}).at("w"), {2, 1}, {14, 6}));
  EXPECT_TRUE(holds(model.jvp(inputs, {{"w", ones}}).at("out"), {2, 1}, {12, 8}));
  EXPECT_TRUE(holds(model.jvp(inputs, {{"w", ones}, {"x", rows()}}).at("out"), {2, 1}, {30, 16}));
}

TEST(Model, RunIsDifferentiatedAndCompiledWithItsCaller) {
  const Model model = load_model();
  const TensorFunction gradient = grad([&](const Tensors& x) { return sum(model.run({{"x", x[0]}}).at("out")); });
  EXPECT_TRUE(holds(gradient({rows()})[0], {2, 2}, {6, 12, 4, 8}));
  EXPECT_TRUE(holds(compile(gradient)({rows()})[0], {2, 2}, {6, 12, 4, 8}));
}

TEST(Model, RunsFromSeveralThreads) {
  const Model model = load_model();
  const auto run_many = [&](int64_t count) {
    bool right = true;
    for (int i = 0; i < 50; ++i) {
      right = right && holds(model.run({{"x", Tensor::full({count, 2}, i)}}).at("out"), {count, 1}, {9.0 * i * i});
    }
    return right;
  };
  std::vector<std::future<bool>> runs;
  for (const int64_t count : {1, 1, 2, 3}) runs.push_back(std::async(std::launch::async, run_many, count));
  for (auto& run : runs) EXPECT_TRUE(run.get());
}

TEST(Model, TrainsOnALossFunctionGivenForEachSampleOrAsAMean) {
  using Loss = decltype(TrainOptions::loss_function);
  const Loss each = [](const Tensor& x, const Tensor& y) { return x * x - y.reshape(x.shape()); };
  const Loss whole = [&](const Tensor& x, const Tensor& y) { return mean(each(x, y)); };
  for (const Loss& loss : {each, whole}) {
    Model model = load_model();
    model.train(zero_targets(), {.loss_function = loss, .optimizer = "sgd", .learning_rate = 0.001, .steps = 1});
    EXPECT_TRUE(holds(model.weights().at("w"), {2, 1}, {1 - 0.086, 2 - 0.054}));
  }
}

TEST(Model, IsUnchangedByATrainingThatIsRefusedAfterItsEdits) {
  Model model = load_model();
  EXPECT_THROW(model.train(zero_targets(), {.loss = "margin", .lora = 1}), InputError);
  EXPECT_EQ(model.weights().size(), 1);
  EXPECT_THROW(model.save_adapter("adapter.safetensors"), InputError);
}

TEST(Model, NamesWhatIsWrongWithItsArguments) {
  const Model model = load_model();
  EXPECT_THAT([&] { model.run({}); }, is_rejected_with("'x' is missing"));
  EXPECT_THAT(([&] { model.run({{"x", rows()}, {"z", rows()}}); }), is_rejected_with("no input named 'z'"));
  EXPECT_THAT(([&] { model.run({{"x", rows().reshape({4})}}); }), is_rejected_with("float32[N,2]"));
  EXPECT_THAT(([&] { model.vjp({{"x", rows()}}, {{"out", rows()}}, {"w"}); }), is_rejected_with("cotangent for 'out'"));
  EXPECT_THAT(([&] { model.jvp({{"x", rows()}}, {{"v", rows()}}); }), is_rejected_with("'v'"));
  EXPECT_THROW(Model::load(std::span<const std::byte>()), InputError);
}

TEST(Training, TheCallbackSeesTheWeightsAndCanStop) {
  Model model = load_model();
  const Tensor original = model.weights().at("w");
  TrainOptions options = descent();
  options.on_step = [&](const StepReport& report) {
    EXPECT_DOUBLE_EQ(report.loss, 48.5);
    EXPECT_TRUE(holds(model.weights().at("w"), {2, 1}, {0.914, 1.946}));
    EXPECT_THROW(std::async(std::launch::async, [&] { model.weights(); }).get(), InputError);
    EXPECT_THROW(model.train(zero_targets()), InputError);
    return false;
  };
  const TrainResult result = model.train(zero_targets(), zero_targets(), options);
  EXPECT_EQ(result.steps, 1);
  EXPECT_TRUE(result.stopped);
  EXPECT_DOUBLE_EQ(result.before.value().loss, 48.5);
  EXPECT_TRUE(holds(model.run({{"x", rows()}}).at("out"), {2, 1}, {2.86 * 2.86, 1.828 * 1.828}));
  EXPECT_TRUE(holds(original, {2, 1}, {1, 2}));
}

TEST(Training, AFailureLeavesTheModelUsable) {
  Model model = load_model();
  EXPECT_THROW(model.train(Dataset({{"x", rows()}})), InputError);
  EXPECT_THROW(model.train(Dataset({{"x", rows()}, {"y", Tensor::full({2}, NAN)}})), Error);
  EXPECT_TRUE(holds(model.weights().at("w"), {2, 1}, {1, 2}));
  TrainOptions options = descent();
  options.on_step = [](const StepReport&) -> bool { throw std::logic_error("the caller's own"); };
  EXPECT_THROW(model.train(zero_targets(), options), std::logic_error);
  EXPECT_TRUE(holds(model.weights().at("w"), {2, 1}, {0.914, 1.946}));
}

TEST(Training, TheSavedFileHasTheFinalScore) {
  Model model = load_model();
  const TrainResult result = model.train(zero_targets(), zero_targets(), descent());
  const std::string path = ::testing::TempDir() + "burnish-api-" + std::to_string(getpid()) + ".onnx";
  model.save(path);
  const Score score = Model::load(path, {.threads = 1}).evaluate(zero_targets(), {.loss = "mse"});
  unlink(path.c_str());
  EXPECT_EQ(score.loss, result.after.value().loss);
  EXPECT_LT(score.loss, result.before.value().loss);
}

}  // namespace
}  // namespace burnish
