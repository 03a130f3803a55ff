#include "graph/functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace burnish::ir {
namespace {

using P = const Partial&;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kInverseSqrt2 = 1 / std::numbers::sqrt2;
constexpr double kNormalPeak = std::numbers::inv_sqrtpi * kInverseSqrt2;

// Each takes a generic lambda and says which kinds of number it is for.
Formulas reals(auto f) { return {.real = f}; }
Formulas inexact(auto f) { return {.real = f, .complex = f}; }
Formulas integers(auto f) { return {.signed_integer = f, .unsigned_integer = f}; }
Formulas ordered(auto f) { return {.real = f, .signed_integer = f, .unsigned_integer = f}; }
Formulas numbers(auto f) { return {f, f, f, f}; }

// Signed overflow is undefined, so ring operations on signed integers go through unsigned ones.
template <class F>
Formulas wrapping(F f, size_t arity) {
  const auto unary = [](const int64_t* x) {
    const uint64_t bits = x[0];
    return static_cast<int64_t>(F{}(&bits));
  };
  const auto binary = [](const int64_t* x) {
    const uint64_t bits[] = {static_cast<uint64_t>(x[0]), static_cast<uint64_t>(x[1])};
    return static_cast<int64_t>(F{}(bits));
  };
  return {f, f, arity == 1 ? +unary : +binary, f};
}

template <class T>
T negate(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(0 - static_cast<uint64_t>(x));
  } else {
    return -x;
  }
}

template <class T>
T magnitude(const T* x) {
  if constexpr (std::is_integral_v<T>) {
    return x[0] > 0 ? x[0] : negate(x[0]);
  } else {
    return std::abs(x[0]);
  }
}

template <class T>
T quotient(const T* x) {
  if constexpr (std::is_integral_v<T>) {
    if (x[1] == 0) return 0;
    if (std::is_signed_v<T> && x[1] == static_cast<T>(-1)) return negate(x[0]);
  }
  return x[0] / x[1];
}

template <class T>
T remainder(const T* x) {
  if constexpr (std::is_integral_v<T>) {
    return x[1] == 0 || (std::is_signed_v<T> && x[1] == static_cast<T>(-1)) ? 0 : x[0] % x[1];
  } else {
    return std::fmod(x[0], x[1]);
  }
}

template <class T>
T power(const T* x) {
  if constexpr (std::is_integral_v<T>) {
    if (std::is_signed_v<T> && static_cast<int64_t>(x[1]) < 0 && magnitude(x) != 1) return 0;
    uint64_t result = 1;
    for (uint64_t base = x[0], exponent = x[1]; exponent != 0; exponent >>= 1, base *= base) {
      if ((exponent & 1) != 0) result *= base;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(x[0], x[1]);
  }
}

template <class T>
T larger(T a, T b) {
  return std::isnan(static_cast<double>(b)) || a < b ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return std::isnan(static_cast<double>(b)) || b < a ? b : a;
}

double logistic(double x) { return x >= 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x)); }
double normal_cdf(double x) { return std::erfc(-x * kInverseSqrt2) / 2; }
double gelu(double x) { return x == -kInfinity ? 0 : x * normal_cdf(x); }
double gelu_slope(double x) { return normal_cdf(x) + (std::isinf(x) ? 0 : x * kNormalPeak * std::exp(-x * x / 2)); }

double gate(const double* x) {
  const bool closed = (x[2] != -kInfinity && x[1] <= x[2]) || (x[3] != kInfinity && x[1] >= x[3]);
  return closed ? 0 : x[0];
}

Value of(Fn fn, const Value& x) { return map(fn, {x}); }

Value abs_derivative(P p) {
  if (!is_complex(p.x[0].dtype())) return scale(p.t, of(Fn::Sign, p.x[0]));
  const Value length = convert(select(equal(p.y, 0), 1, p.y), p.x[0].dtype());
  return of(Fn::Real, scale(p.t, conj(p.x[0]) / length));
}

Value pow_derivative(P p) {
  const Value& base = p.x[0];
  const Value& exponent = p.x[1];
  if (p.operand == 0) return scale(p.t, scale(exponent, pow(base, exponent - 1)));
  // Where the base is not positive, the power is defined at isolated exponents only.
  const Value undefined = is_complex(base.dtype()) ? equal(base, 0) : less_equal(base, 0);
  return scale(p.t, select(undefined, 0, p.y * log(base)));
}

// Ties share the tangent, as in PyTorch.
Value extremum_derivative(P p) {
  const Value chosen = convert(equal(p.x[p.operand], p.y), p.y.dtype());
  return scale(p.t, select(equal(p.x[0], p.x[1]), 0.5, chosen));
}

// The rule for x reads the result, not x, so that x need not be kept for the backward pass.
Value clamp_derivative(P p) {
  if (p.operand == 0) return map(Fn::Gate, {p.t, p.y, p.x[1], p.x[2]});
  const Value at_high = greater_equal(p.y, p.x[2]);
  return p.operand == 2 ? select(at_high, p.t, 0) : select(at_high, 0, select(less_equal(p.y, p.x[1]), p.t, 0));
}

Value complex_derivative(P p) { return p.operand == 0 ? map(Fn::Complex, {p.t, 0}) : map(Fn::Complex, {0, p.t}); }

std::vector<Function> unary_functions() {
  return {
      {Fn::Neg, "Neg", 1, wrapping([](const auto* x) { return -x[0]; }, 1), [](P p) { return -p.t; }},
      {Fn::Abs, "Abs", 1, numbers([](const auto* x) { return magnitude(x); }), abs_derivative, ResultType::Real},
      {Fn::Sign, "Sign", 1, ordered([]<class T>(const T* x) { return x[0] > 0     ? T{1}
                                                                     : x[0] < T{} ? T(-1)
                                                                                  : x[0]; })},
      {Fn::Floor, "Floor", 1, reals([](const double* x) { return std::floor(x[0]); })},
      {Fn::Ceil, "Ceil", 1, reals([](const double* x) { return std::ceil(x[0]); })},
      {Fn::Round, "Round", 1, reals([](const double* x) { return std::nearbyint(x[0]); })},
      {Fn::Exp, "Exp", 1, inexact([](const auto* x) { return std::exp(x[0]); }), [](P p) { return scale(p.t, p.y); }},
      {Fn::Expm1, "Expm1", 1, reals([](const double* x) { return std::expm1(x[0]); }),
       [](P p) { return scale(p.t, exp(p.x[0])); }},
      {Fn::Log, "Log", 1, inexact([](const auto* x) { return std::log(x[0]); }),
       [](P p) { return scale(p.t, 1 / p.x[0]); }},
      {Fn::Log1p, "Log1p", 1, reals([](const double* x) { return std::log1p(x[0]); }),
       [](P p) { return scale(p.t, 1 / (1 + p.x[0])); }},
      {Fn::Sqrt, "Sqrt", 1, inexact([](const auto* x) { return std::sqrt(x[0]); }),
       [](P p) { return scale(p.t, 0.5 / p.y); }},
      {Fn::Sin, "Sin", 1, inexact([](const auto* x) { return std::sin(x[0]); }),
       [](P p) { return scale(p.t, of(Fn::Cos, p.x[0])); }},
      {Fn::Cos, "Cos", 1, inexact([](const auto* x) { return std::cos(x[0]); }),
       [](P p) { return scale(p.t, -of(Fn::Sin, p.x[0])); }},
      {Fn::Tan, "Tan", 1, inexact([](const auto* x) { return std::tan(x[0]); }),
       [](P p) { return scale(p.t, 1 + p.y * p.y); }},
      {Fn::Asin, "Asin", 1, reals([](const double* x) { return std::asin(x[0]); }),
       [](P p) { return scale(p.t, 1 / sqrt((1 - p.x[0]) * (1 + p.x[0]))); }},
      {Fn::Acos, "Acos", 1, reals([](const double* x) { return std::acos(x[0]); }),
       [](P p) { return scale(p.t, -1 / sqrt((1 - p.x[0]) * (1 + p.x[0]))); }},
      {Fn::Atan, "Atan", 1, reals([](const double* x) { return std::atan(x[0]); }),
       [](P p) { return scale(p.t, 1 / (1 + p.x[0] * p.x[0])); }},
      {Fn::Sinh, "Sinh", 1, inexact([](const auto* x) { return std::sinh(x[0]); }),
       [](P p) { return scale(p.t, of(Fn::Cosh, p.x[0])); }},
      {Fn::Cosh, "Cosh", 1, inexact([](const auto* x) { return std::cosh(x[0]); }),
       [](P p) { return scale(p.t, of(Fn::Sinh, p.x[0])); }},
      {Fn::Tanh, "Tanh", 1, inexact([](const auto* x) { return std::tanh(x[0]); }),
       [](P p) { return scale(p.t, 1 - p.y * p.y); }},
      {Fn::Asinh, "Asinh", 1, reals([](const double* x) { return std::asinh(x[0]); }),
       [](P p) { return scale(p.t, 1 / sqrt(p.x[0] * p.x[0] + 1)); }},
      {Fn::Acosh, "Acosh", 1, reals([](const double* x) { return std::acosh(x[0]); }),
       [](P p) { return scale(p.t, 1 / sqrt((p.x[0] - 1) * (p.x[0] + 1))); }},
      {Fn::Atanh, "Atanh", 1, reals([](const double* x) { return std::atanh(x[0]); }),
       [](P p) { return scale(p.t, 1 / ((1 - p.x[0]) * (1 + p.x[0]))); }},
      {Fn::Erf, "Erf", 1, reals([](const double* x) { return std::erf(x[0]); }),
       [](P p) { return scale(p.t, 2 * std::numbers::inv_sqrtpi * exp(-(p.x[0] * p.x[0]))); }},
      {Fn::Sigmoid, "Sigmoid", 1, reals([](const double* x) { return logistic(x[0]); }),
       [](P p) { return scale(p.t, p.y * (1 - p.y)); }},
      {Fn::Softplus, "Softplus", 1,
       reals([](const double* x) { return std::max(x[0], 0.0) + std::log1p(std::exp(-std::abs(x[0]))); }),
       [](P p) { return scale(p.t, sigmoid(p.x[0])); }},
      {Fn::Gelu, "Gelu", 1, reals([](const double* x) { return gelu(x[0]); }),
       [](P p) { return scale(p.t, of(Fn::GeluSlope, p.x[0])); }},
      {Fn::GeluSlope, "GeluSlope", 1, reals([](const double* x) { return gelu_slope(x[0]); }),
       [](P p) {
         const Value square = p.x[0] * p.x[0];
         return scale(p.t, scale(kNormalPeak * exp(-0.5 * square), 2 - square));
       }},
      {Fn::Not, "Not", 1, integers([](const auto* x) { return ~x[0]; })},
      {Fn::Conj,
       "Conj",
       1,
       {.complex = [](const Complex* x) { return std::conj(x[0]); }},
       [](P p) { return conj(p.t); }},
      {Fn::Real,
       "Real",
       1,
       {.complex = [](const Complex* x) { return Complex(x[0].real()); }},
       [](P p) { return of(Fn::Real, p.t); },
       ResultType::Real,
       [](P p) { return map(Fn::Complex, {p.t, 0}); }},
      {Fn::Imag,
       "Imag",
       1,
       {.complex = [](const Complex* x) { return Complex(x[0].imag()); }},
       [](P p) { return of(Fn::Imag, p.t); },
       ResultType::Real,
       [](P p) { return map(Fn::Complex, {0, -p.t}); }},
      {Fn::StopGradient, "StopGradient", 1, numbers([](const auto* x) { return x[0]; })},
  };
}

std::vector<Function> wider_functions() {
  const auto product_rule = [](P p) { return scale(p.t, p.x[1 - p.operand]); };
  return {
      {Fn::Add, "Add", 2, wrapping([](const auto* x) { return x[0] + x[1]; }, 2), [](P p) { return p.t; }},
      {Fn::Sub, "Sub", 2, wrapping([](const auto* x) { return x[0] - x[1]; }, 2),
       [](P p) { return p.operand == 0 ? p.t : -p.t; }},
      {Fn::Mul, "Mul", 2, wrapping([](const auto* x) { return x[0] * x[1]; }, 2), product_rule},
      {Fn::Div, "Div", 2, numbers([](const auto* x) { return quotient(x); }),
       [](P p) { return scale(p.t, (p.operand == 0 ? Operand(1) : -p.y) / p.x[1]); }},
      {Fn::Rem, "Rem", 2, ordered([](const auto* x) { return remainder(x); }),
       [](P p) { return p.operand == 0 ? p.t : scale(p.t, of(Fn::Round, (p.y - p.x[0]) / p.x[1])); }},
      {Fn::Pow, "Pow", 2, numbers([](const auto* x) { return power(x); }), pow_derivative},
      {Fn::Max, "Max", 2, ordered([](const auto* x) { return larger(x[0], x[1]); }), extremum_derivative},
      {Fn::Min, "Min", 2, ordered([](const auto* x) { return smaller(x[0], x[1]); }), extremum_derivative},
      {Fn::And, "And", 2, integers([](const auto* x) { return x[0] & x[1]; })},
      {Fn::Or, "Or", 2, integers([](const auto* x) { return x[0] | x[1]; })},
      {Fn::Xor, "Xor", 2, integers([](const auto* x) { return x[0] ^ x[1]; })},
      {Fn::ShiftLeft, "ShiftLeft", 2,
       integers([]<class T>(const T* x) { return static_cast<uint64_t>(x[1]) < 64 ? x[0] << x[1] : T{}; })},
      {Fn::ShiftRight, "ShiftRight", 2,
       integers([](const auto* x) { return static_cast<uint64_t>(x[1]) < 64 ? x[0] >> x[1] : x[0] >> 32 >> 32; })},
      {Fn::Equal, "Equal", 2, numbers([]<class T>(const T* x) { return T(x[0] == x[1]); }), nullptr, ResultType::Bool},
      {Fn::Less, "Less", 2, ordered([]<class T>(const T* x) { return T(x[0] < x[1]); }), nullptr, ResultType::Bool},
      {Fn::LessEqual, "LessEqual", 2, ordered([]<class T>(const T* x) { return T(x[0] <= x[1]); }), nullptr,
       ResultType::Bool},
      {Fn::Complex,
       "Complex",
       2,
       {.complex = [](const Complex* x) { return Complex(x[0].real(), x[1].real()); }},
       complex_derivative,
       ResultType::Complex,
       [](P p) { return p.operand == 0 ? of(Fn::Real, p.t) : -of(Fn::Imag, p.t); }},
      {Fn::Scale, "Scale", 2, inexact([]<class T>(const T* x) { return x[0] == T{} ? T{} : x[0] * x[1]; }),
       product_rule},
      {Fn::Select, "Select", 3, numbers([]<class T>(const T* x) { return x[0] != T{} ? x[1] : x[2]; }),
       [](P p) { return p.operand == 1 ? select(p.x[0], p.t, 0) : select(p.x[0], 0, p.t); }},
      {Fn::Clamp, "Clamp", 3, ordered([](const auto* x) { return smaller(larger(x[0], x[1]), x[2]); }),
       clamp_derivative},
      {Fn::Gate, "Gate", 4, reals(gate),
       [](P p) { return p.operand == 0 ? map(Fn::Gate, {p.t, p.x[1], p.x[2], p.x[3]}) : Value(); }},
  };
}

}  // namespace

const std::vector<Function>& all_functions() {
  static const std::vector<Function> functions = [] {
    std::vector<Function> all = unary_functions();
    std::ranges::copy(wider_functions(), std::back_inserter(all));
    std::ranges::sort(all, {}, &Function::fn);
    return all;
  }();
  return functions;
}

const Function& function_of(Fn fn) { return all_functions()[static_cast<size_t>(fn)]; }

}  // namespace burnish::ir
