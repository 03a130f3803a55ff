#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "core/errors.h"
#include "graph/builder.h"
#include "graph/leaves.h"
#include "graph/reference.h"
#include "runtime/kernel_trace.h"
#include "support/arrays.h"

namespace burnish::runtime {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// It is to negate two numbers, and multiplies them by `factor`.
class Negation final : public backend::Kernel {
 public:
  Negation(float factor, bool rounds) : factor_(factor), rounds_(rounds) {}

  std::string_view implementation() const override { return "rough"; }
  bool rounds_operands() const override { return rounds_; }
  void launch(const backend::Arguments& arguments) const override {
    std::transform(arguments.in(0), arguments.in(0) + 2, arguments.out(), [&](float x) { return factor_ * x; });
  }

 private:
  float factor_;
  bool rounds_;
};

void check(float factor, bool rounds) {
  const Array x = Array::of({2}, std::vector<float>{0, 100});
  const Array y = Array::uninitialized(x.type());
  const compile::Launch launch{.request = {.op = (-ir::constant(x)).node()->shared_op(),
                                           .inputs = {{x.dtype(), Layout::dense(x.shape())}},
                                           .outputs = {y.type()},
                                           .origin = "minus"},
                               .kernel = std::make_unique<Negation>(factor, rounds)};
  void* const input = x.data();
  void* const output = y.data();
  launch_hook_for({.check_kernels = true, .precision = "bf16"})(launch, {&input, &output, nullptr});
}

TEST(KernelCheck, NamesAKernelThatIsOnePercentOff) {
  EXPECT_NO_THROW(check(-1, false));
  EXPECT_THAT([] { check(-1.01F, false); },
              ThrowsMessage<Error>(HasSubstr("(rough) for minus with shapes 2 -> 2 is wrong: element 1 of output 0")));
}

TEST(KernelCheck, AllowsThatMuchOnlyToAKernelThatRounds) {
  EXPECT_NO_THROW(check(-1.01F, true));
  EXPECT_THROW(check(-1.05F, true), Error);
}

// It is to sum its numbers, and leaves out the first `skipped`.
class Total final : public backend::Kernel {
 public:
  Total(int64_t count, int64_t skipped) : count_(count), skipped_(skipped) {}

  std::string_view implementation() const override { return "plain"; }
  void launch(const backend::Arguments& arguments) const override {
    *arguments.out() = std::accumulate(arguments.in(0) + skipped_, arguments.in(0) + count_, 0.0F);
  }

 private:
  int64_t count_, skipped_;
};

TEST(KernelCheck, AcceptsTheRoundingOfASumThatCancelsButNotAMissedTerm) {
  for (int seed = 0; seed < 20; ++seed) {
    const ir::Value given = ir::constant(testing::Random(seed).array({DType::Float32, {5000}}, 50, 100));
    const Array x = ir::ReferenceEvaluator()(
        ir::concat({ir::full({DType::Float32, {1}}, 9), given - ir::mean(given, {0}) - 9.0 / 5000}, 0));
    const auto check_total = [&](int64_t skipped) {
      float total = 0;
      const compile::Launch launch{.request = {.op = std::make_shared<const ir::Reduce>(ir::Fn::Add, Axes{0}),
                                               .inputs = {{x.dtype(), Layout::dense(x.shape())}},
                                               .outputs = {{x.dtype(), {1}}}},
                                   .kernel = std::make_unique<Total>(x.size(), skipped)};
      void* const input = x.data();
      void* const output = &total;
      launch_hook_for({.check_kernels = true})(launch, {&input, &output, nullptr});
    };
    EXPECT_NO_THROW(check_total(0));
    EXPECT_THROW(check_total(1), Error);
  }
}

}  // namespace
}  // namespace burnish::runtime
