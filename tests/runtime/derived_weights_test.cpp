#include "core/memory.h"
#include "support/compiled.h"

namespace burnish::testing {
namespace {

using namespace ir;

Body dequantised_product(const Array& weights, double step) {
  return [=](const Values& x) {
    const Value levels = matrix_transpose(convert(constant(weights), DType::Float32));
    return Values{matmul(x[0], reverse(levels * step, 0) - 1)};
  };
}

// The large blocks that compiling takes, which small constants and scratch space do not count among.
size_t weight_sized_allocations(const runtime::Function& function, const Array& input) {
  const size_t before = allocated_bytes();
  function.arena_bytes({input});
  return (allocated_bytes() - before) / (size_t{256} * 256 * sizeof(float));
}

TEST(DerivedWeights, AreSharedByPlansAndFunctionsWhileOneLives) {
  Random random(1);
  for (const DType dtype : {DType::Int8, DType::Float16}) {
    const Body body = dequantised_product(random.array({dtype, {256, 256}}, -9, 9), 0.5);
    std::optional<runtime::Function> first = compiled(body, {.threads = 1});
    const size_t cold = weight_sized_allocations(*first, random.floats({4, 256}));
    EXPECT_GE(cold, 2);
    EXPECT_EQ(weight_sized_allocations(*first, random.floats({9, 256})), 0);
    std::optional<runtime::Function> second = compiled(body, {.threads = 2});
    EXPECT_EQ(weight_sized_allocations(*second, random.floats({5, 256})), 0);
    first.reset();
    EXPECT_EQ(weight_sized_allocations(*second, random.floats({6, 256})), 0);
    second.reset();
    EXPECT_EQ(weight_sized_allocations(compiled(body, {.threads = 1}), random.floats({4, 256})), cold);
  }
}

TEST(DerivedWeights, DifferWhenAnArrayAViewOrASmallConstantDoes) {
  Random random(2);
  const Array weights = random.array({DType::Int8, {160, 80}}, -9, 9);
  const Arrays input{random.floats({3, 80})};
  std::vector<runtime::Function> alive;
  for (const Array& part : {weights.rows(0, 80), weights.rows(80, 80), weights.rows(0, 70), weights}) {
    for (const double step : {0.5, 0.25}) {
      const Body body = dequantised_product(part, step);
      EXPECT_TRUE(is_close(alive.emplace_back(compiled(body))(input)[0], by_reference(body, input)[0], 1e-5));
    }
  }
}

TEST(DerivedWeights, ComeThroughAChainOfAnyLength) {
  const Array start = Array::zeros({DType::Int64, {300}});
  const auto function = compiled([&](const Values& x) {
    Value total = constant(start);
    const Value one = full(total.type(), 1);
    for (int step = 0; step < 30000; ++step) total = total + one;
    return Values{total + x[0]};
  });
  EXPECT_EQ(function({start})[0].get<int64_t>(299), 30000);
}

}  // namespace
}  // namespace burnish::testing
