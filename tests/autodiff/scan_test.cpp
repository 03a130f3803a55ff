#include "autodiff/scan.h"

#include <gtest/gtest.h>

#include <cmath>

#include "autodiff/jvp.h"
#include "autodiff/vjp.h"
#include "graph/builder.h"
#include "graph/reference.h"

namespace burnish::ir {
namespace {

constexpr int64_t kSteps = 4;

Values unrolled(Values carries, const Values& sequences, int64_t length, bool reversed, const ScanStep& step) {
  const size_t count = carries.size();
  Values rows(length);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t row = reversed ? length - 1 - i : i;
    carries = step(carries, {squeeze(slice(sequences[0], 0, row, 1), 0)});
    rows[row] = carries.back();
    carries.resize(count);
  }
  carries.push_back(stack(rows, 0));
  return carries;
}

// A loss, its gradients, and their derivatives in both modes.
template <class Loop>
Arrays derivatives(Loop loop, bool reversed, bool stacks_carry) {
  const Values x = parameters({{DType::Float64, {3}}, {DType::Float64, {kSteps, 3}}, {DType::Float64, {3, 3}}});
  const Values results = loop(Values{x[0]}, Values{x[1]}, kSteps, reversed, [&](const Values& h, const Values& rows) {
    const Value next = tanh(matmul(h[0], exp(x[2])) * rows[0] + x[0]);
    return Values{next, stacks_carry ? next : next * h[0]};
  });
  const Value loss = sum(results[0]) + sum(results[1] * x[1]);
  const Values first = gradients(loss, x);
  Values outputs{loss};
  for (const Values& more : {first, jvp(first, x, x), vjp(first, x, x), gradients(jvp({loss}, x, x)[0], x)}) {
    outputs.insert(outputs.end(), more.begin(), more.end());
  }
  Arrays inputs;
  for (const Value& input : x) {
    const Array& array = inputs.emplace_back(Array::uninitialized(input.type()));
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, std::sin(static_cast<double>(i + array.size())) / 2);
  }
  return evaluate(Graph{x, outputs}, inputs);
}

TEST(Scan, AgreesWithTheUnrolledLoopToSecondOrder) {
  for (const bool reversed : {false, true}) {
    for (const bool stacks_carry : {false, true}) {
      const Arrays actual = derivatives(scan, reversed, stacks_carry);
      const Arrays expected = derivatives(unrolled, reversed, stacks_carry);
      ASSERT_EQ(types_of(actual), types_of(expected));
      for (size_t k = 0; k < actual.size(); ++k) {
        for (int64_t i = 0; i < actual[k].size(); ++i) {
          EXPECT_NEAR(actual[k].get<double>(i), expected[k].get<double>(i), 1e-12) << "result " << k;
        }
      }
    }
  }
}

TEST(Scan, ComputesWhatNoStepChangesOutside) {
  const Value x = parameter({DType::Float32, {3}});
  const Value last =
      scan({x}, {}, kSteps, false, [&](const Values& h, const Values&) { return Values{h[0] * exp(x)}; })[0];
  ASSERT_EQ(last.node()->inputs().size(), 2U);
  EXPECT_TRUE(is(last.input(1), Fn::Exp));
}

}  // namespace
}  // namespace burnish::ir
