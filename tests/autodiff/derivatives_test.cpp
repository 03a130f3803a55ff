#include "autodiff/jvp.h"
#include "graph/functions.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "support/compiled.h"

// Every primitive's two modes, against float64 finite differences and against each other, to second order.
namespace burnish::testing {
namespace {

using namespace ir;
using X = const Values&;

struct Case {
  std::string name;
  std::vector<Shape> shapes;
  std::function<Value(X)> function;
  DType dtype = DType::Float64;
  double low = -1, high = 1;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

Value indices(const Shape& shape, const std::vector<int64_t>& values) { return constant(Array::of(shape, values)); }

void add_functions(std::vector<Case>& cases) {
  for (const Function& function : all_functions()) {
    const Fn fn = function.fn;
    // The first has no derivative by definition, and the others have cases of their own.
    if (fn == Fn::StopGradient || fn == Fn::Select || fn == Fn::Complex || function.result == ResultType::Bool)
      continue;
    const std::vector<Shape> shapes(function.arity, {24});
    const auto body = [fn](X x) { return map(fn, {x.begin(), x.end()}); };
    const std::string name(function.name);
    const bool positive =
        fn == Fn::Log || fn == Fn::Sqrt || fn == Fn::Pow || fn == Fn::Div || fn == Fn::Rem || fn == Fn::Acosh;
    if (function.formulas.real != nullptr) {
      cases.push_back({name, shapes, body, DType::Float64, positive ? 1.1 : -0.9, positive ? 4 : 0.9});
    }
    if (function.formulas.complex != nullptr)
      cases.push_back({name + "OfComplex", shapes, body, DType::Complex128, 0.2, 1});
  }
}

std::vector<Case> all_cases() {
  const Window window{{2, 3}, {2, 1}, {1, 2}, {1, 0}, {0, 2}};
  const Value repeats = indices({5}, {2, 0, -1, 2, 2});
  const Value with_zeros = constant(Array::of<double>({5, 1}, {1, 0, 1, 0, 1}));
  std::vector<Case> cases{
      {"Select", {{9}, {9}}, [](X x) { return select(less(x[0], 0), x[0], x[1]); }},
      {"Complex", {{4}, {4}}, [](X x) { return map(Fn::Complex, {x[0], x[1]}); }},
      {"ConvertToComplex", {{4}}, [](X x) { return convert(x[0], DType::Complex128); }},
      {"ConvertFromComplex", {{4}}, [](X x) { return convert(x[0], DType::Float64); }, DType::Complex128},
      {"SameOperandTwice", {{4}}, [](X x) { return x[0] * x[0]; }},
      {"Reshape", {{2, 6}}, [](X x) { return reshape(x[0], {4, 3}); }},
      {"Broadcast", {{3, 1}}, [](X x) { return broadcast_to(x[0], {2, 3, 4}); }},
      {"Transpose", {{2, 3, 4}}, [](X x) { return transpose(x[0], {1, 2, 0}); }},
      {"Slice", {{5, 6}}, [](X x) { return slice(x[0], Region{{4, 1}, {-2, 3}, {3, 2}}); }},
      {"Embed", {{3, 4}}, [](X x) { return pad(x[0], {1, -1}, {2, 1}); }},
      {"Concat", {{2, 3}, {2, 0}, {2, 1}}, [](X x) { return concat({x[0], x[1], full(x[0].type(), 2), x[2]}, 1); }},
      {"Sum", {{2, 3, 4}}, [](X x) { return sum(x[0], {0, 2}); }},
      {"Product", {{5, 2, 3}}, [](X x) { return reduce(Fn::Mul, x[0], {0, 2}); }},
      {"ProductWithZeros", {{5, 2}}, [=](X x) { return reduce(Fn::Mul, x[0] * with_zeros, {1}); }},
      {"Largest", {{3, 4}}, [](X x) { return reduce(Fn::Max, x[0], {1}); }},
      {"Smallest", {{3, 4}}, [](X x) { return reduce(Fn::Min, x[0], {0}); }},
      {"CumulativeSum", {{2, 4, 3}}, [](X x) { return cumulative_sum(x[0], 1); }},
      {"TopPositions", {{3, 5}}, [](X x) { return take_along_axis(x[0], top_positions(x[0], 1, 2, true), 1); }},
      {"Gather", {{2, 4, 3}}, [=](X x) { return gather(x[0], repeats, 1); }},
      {"ScatterAdd", {{5, 2}}, [=](X x) { return scatter(Fn::Add, x[0], repeats, 0, 4); }},
      {"ScatterMul", {{5, 2}}, [=](X x) { return scatter(Fn::Mul, x[0], repeats, 0, 4); }},
      {"ScatterMax", {{5, 2}}, [=](X x) { return scatter(Fn::Max, x[0], indices({5}, {0, 1, 0, 1, 1}), 0, 2); }},
      {"ScatterMin", {{5, 2}}, [=](X x) { return scatter(Fn::Min, x[0], indices({5}, {0, 1, 0, 1, 1}), 0, 2); }},
      {"MatMul", {{2, 1, 3, 4}, {3, 4, 2}}, [](X x) { return matmul(x[0], x[1]); }},
      {"MatMulOfComplex", {{3, 4}, {4, 2}}, [](X x) { return matmul(x[0], x[1]); }, DType::Complex128},
      {"Convolution", {{2, 5, 6, 4}, {2, 3, 2, 6}}, [=](X x) { return convolution(x[0], x[1], window, 2); }},
      {"ConvolutionToInput",
       {{2, 3, 4, 6}, {2, 3, 2, 6}},
       [=](X x) { return transposed_convolution(x[0], x[1], {2, 6, 6, 4}, window, 2); }},
      {"ConvolutionToWeights",
       {{2, 5, 6, 4}, {2, 3, 4, 6}},
       [=](X x) {
         return make<Convolution>(x, Convolution::Direction::ToWeights,
                                  ConvGeometry(x[0].shape(), {2, 3, 2, 6}, window, 2));
       }},
      {"MaxPool", {{2, 5, 6, 2}}, [=](X x) { return max_pool(x[0], window).values; }},
      {"SumPool", {{2, 5, 6, 2}}, [=](X x) { return sum_pool(x[0], window); }},
      {"Unpool", {{2, 3, 4, 2}}, [=](X x) { return make<SumPool>(x, window, Shape{2, 5, 6, 2}, true); }},
      {"Softmax", {{3, 4}}, [](X x) { return softmax(x[0], 0); }},
      {"LogSoftmax", {{3, 4}}, [](X x) { return log_softmax(x[0], 1); }},
      {"LogSumExp", {{3, 4}}, [](X x) { return log_sum_exp(x[0], {1}); }},
      {"LayerNorm", {{3, 5}, {5}, {5}}, [](X x) { return layer_norm(x[0], x[1], x[2], 1e-3).y; }},
  };
  add_functions(cases);
  return cases;
}

// The real inner product, which is the one that a gradient is defined by.
double dot(const Array& a, const Array& b) {
  double total = 0;
  for (int64_t i = 0; i < a.size(); ++i) total += (std::conj(a.get<Complex>(i)) * b.get<Complex>(i)).real();
  return total;
}

Array moved(const Array& x, const Array& direction, double distance) {
  const Array result = x.copy();
  for (int64_t i = 0; i < x.size(); ++i) result.set(i, x.get<Complex>(i) + distance * direction.get<Complex>(i));
  return result;
}

void expect_right_derivatives(const Values& x, const Value& y, const Arrays& at, Random& random) {
  constexpr double kStep = 1e-6;
  const auto value_of = [&](const Value& value, const Arrays& point) { return evaluate({x, {value}}, point)[0]; };
  const Array cotangent = random.array(y.type());
  const Values pulled = vjp({y}, x, {constant(cotangent)});
  for (size_t i = 0; i < x.size(); ++i) {
    SCOPED_TRACE("operand " + std::to_string(i));
    const Array direction = random.array(x[i].type());
    const Array pushed = value_of(or_zeros(jvp({y}, {x[i]}, {constant(direction)})[0], y.type()), at);
    Arrays ahead = at;
    Arrays behind = at;
    ahead[i] = moved(at[i], direction, kStep);
    behind[i] = moved(at[i], direction, -kStep);
    const Array difference = moved(value_of(y, ahead), value_of(y, behind), -1);
    for (int64_t k = 0; k < pushed.size(); ++k) {
      const Complex measured = difference.get<Complex>(k) / (2 * kStep);
      ASSERT_LE(std::abs(pushed.get<Complex>(k) - measured), 1e-6 * (1 + std::abs(measured))) << "element " << k;
    }
    const double forward = dot(cotangent, pushed);
    EXPECT_NEAR(dot(value_of(or_zeros(pulled[i], x[i].type()), at), direction), forward,
                1e-11 * (1 + std::abs(forward)));
  }
}

class Derivatives : public ::testing::TestWithParam<Case> {};

TEST_P(Derivatives, AgreeWithFiniteDifferencesAndEachOther) {
  const Case& c = GetParam();
  Random random(5);
  Arrays at;
  for (const Shape& shape : c.shapes) at.push_back(random.array({c.dtype, shape}, c.low, c.high));
  const Values x = parameters(types_of(at));
  const Value y = c.function(x);
  expect_right_derivatives(x, y, at, random);

  // The result as its own cotangent makes the gradient depend on the operands even where the function is linear.
  SCOPED_TRACE("second order");
  for (const Value& gradient : vjp({y}, x, {y})) {
    if (gradient) expect_right_derivatives(x, gradient, at, random);
  }
}

INSTANTIATE_TEST_SUITE_P(, Derivatives, ::testing::ValuesIn(all_cases()),
                         [](const auto& test) { return test.param.name; });

std::vector<double> slopes(const std::function<Value(const Value&)>& function, const std::vector<double>& at) {
  const Values x{parameter({DType::Float64, {std::ssize(at)}})};
  const Value y = function(x[0]);
  const Arrays both =
      evaluate({x, {gradients(sum(y), x)[0], jvp({y}, x, {full(x[0].type(), 1)})[0]}}, {Array::of(x[0].shape(), at)});
  EXPECT_EQ(both[0].to_vector<double>(), both[1].to_vector<double>());
  return both[0].to_vector<double>();
}

TEST(Gradients, TheUnusedBranchOfASelectMakesNoNaN) {
  EXPECT_EQ(slopes([](const Value& x) { return select(greater(x, 0), sqrt(x), x); }, {-1, 0, 4}),
            (std::vector<double>{1, 1, 0.25}));
}

TEST(Gradients, PowersOfZeroAndOfNegativeNumbers) {
  EXPECT_EQ(slopes([](const Value& x) { return pow(x, 0); }, {0, -2}), (std::vector<double>{0, 0}));
  EXPECT_EQ(slopes([](const Value& x) { return pow(x, 3); }, {0, -2}), (std::vector<double>{0, 12}));
  EXPECT_EQ(slopes([](const Value& x) { return pow(0, x); }, {2}), (std::vector<double>{0}));
}

TEST(Gradients, ReluIsFlatAtZeroAndNotAtInfinity) {
  EXPECT_EQ(slopes(relu, {-1, 0, 1, INFINITY}), (std::vector<double>{0, 0, 1, 1}));
}

TEST(Gradients, DoNotPassAStop) {
  EXPECT_EQ(slopes([](const Value& x) { return x * stop_gradient(x); }, {3}), (std::vector<double>{3}));
}

}  // namespace
}  // namespace burnish::testing
