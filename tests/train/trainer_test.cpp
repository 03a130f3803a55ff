#include <gtest/gtest.h>

#include "run/inference.h"
#include "run/online_trainer.h"
#include "runtime/function.h"
#include "support/text_models.h"

namespace burnish {
namespace {

model::Network two_layers() {
  const std::string bytes = model_from_text(
      "(float[N,2] x) => (float[N,3] y) <float[2,4] v = {}, float[4,3] w = {}> { a = MatMul(x, v) h = Tanh(a) "
      "y = MatMul(h, w) }");
  return model::Network::of(importer::ModelFile::parse(std::as_bytes(std::span(bytes)), "the model"), {.threads = 1});
}

data::Table sample(int64_t number) {
  const auto x = static_cast<float>(number % 3);
  return {"the batch",
          {data::Column::of("x", "x", Array::of<float>({1, 2}, {x, 1 - x})),
           data::Column::of("label", "label", Array::of<int64_t>({1}, {number % 3}))}};
}

class OnlineTraining : public ::testing::TestWithParam<int64_t> {};

TEST_P(OnlineTraining, CompilesNothingAfterTheFirstStepAndSnapshot) {
  run::OnlineTrainer trainer(two_layers(), {.lora = GetParam()}, nullptr);
  std::vector<float> outputs;
  const auto step_and_serve = [&](int64_t number) {
    trainer.step(sample(number));
    const model::Session snapshot = trainer.snapshot();
    Arrays results;
    snapshot.run(snapshot.inference(), {Array::of<float>({1, 2}, {1, 2})}, results);
    outputs.push_back(results[0].get<double>(0));
    run::predict(snapshot, sample(number), {}, [](const Answer&) {});
  };
  const auto at_first = runtime::plans_compiled();
  step_and_serve(0);
  const auto compiled = runtime::plans_compiled();
  EXPECT_GT(compiled, at_first);
  for (int64_t number = 1; number < 20; ++number) step_and_serve(number);
  EXPECT_EQ(runtime::plans_compiled(), compiled);
  EXPECT_NE(outputs.front(), outputs.back());
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutLora, OnlineTraining, ::testing::Values(0, 2));

}  // namespace
}  // namespace burnish
