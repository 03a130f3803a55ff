#include "backend/cuda/expressions.h"

#include <map>

#include "core/errors.h"
#include "graph/functions.h"
#include "graph/reductions.h"

namespace burnish::cuda {
namespace {

using ir::Fn;

// Operands are written a to d, after a dollar sign. Integers arrive as i64 or u64; what may overflow is done in u64.
struct Formula {
  std::string_view real, integer;
};

const std::map<Fn, Formula>& formulas() {
  static const std::map<Fn, Formula> table{
      {Fn::Neg, {"-$a", "0 - (u64)$a"}},
      {Fn::Abs, {"fabs($a)", "$a > 0 ? (u64)$a : 0 - (u64)$a"}},
      {Fn::Sign, {"sign_of($a)", "sign_of($a)"}},
      {Fn::Floor, {"floor($a)"}},
      {Fn::Ceil, {"ceil($a)"}},
      {Fn::Round, {"rint($a)"}},
      {Fn::Exp, {"exp($a)"}},
      {Fn::Expm1, {"expm1($a)"}},
      {Fn::Log, {"log($a)"}},
      {Fn::Log1p, {"log1p($a)"}},
      {Fn::Sqrt, {"sqrt($a)"}},
      {Fn::Sin, {"sin($a)"}},
      {Fn::Cos, {"cos($a)"}},
      {Fn::Tan, {"tan($a)"}},
      {Fn::Asin, {"asin($a)"}},
      {Fn::Acos, {"acos($a)"}},
      {Fn::Atan, {"atan($a)"}},
      {Fn::Sinh, {"sinh($a)"}},
      {Fn::Cosh, {"cosh($a)"}},
      {Fn::Tanh, {"tanh($a)"}},
      {Fn::Asinh, {"asinh($a)"}},
      {Fn::Acosh, {"acosh($a)"}},
      {Fn::Atanh, {"atanh($a)"}},
      {Fn::Erf, {"erf($a)"}},
      {Fn::Sigmoid, {"logistic($a)"}},
      {Fn::Softplus, {"softplus($a)"}},
      {Fn::Gelu, {"gelu($a)"}},
      {Fn::GeluSlope, {"gelu_slope($a)"}},
      {Fn::Not, {"", "~$a"}},
      {Fn::StopGradient, {"$a", "$a"}},
      {Fn::Add, {"$a + $b", "(u64)$a + (u64)$b"}},
      {Fn::Sub, {"$a - $b", "(u64)$a - (u64)$b"}},
      {Fn::Mul, {"$a * $b", "(u64)$a * (u64)$b"}},
      {Fn::Div, {"$a / $b", "quotient($a, $b)"}},
      {Fn::Rem, {"fmod($a, $b)", "left_over($a, $b)"}},
      {Fn::Pow, {"real_power($a, $b)", "power($a, $b)"}},
      {Fn::Max, {"larger($a, $b)", "larger($a, $b)"}},
      {Fn::Min, {"smaller($a, $b)", "smaller($a, $b)"}},
      {Fn::And, {"", "$a & $b"}},
      {Fn::Or, {"", "$a | $b"}},
      {Fn::Xor, {"", "$a ^ $b"}},
      {Fn::ShiftLeft, {"", "(u64)$b < 64 ? (u64)$a << $b : 0"}},
      {Fn::ShiftRight, {"", "(u64)$b < 64 ? $a >> $b : $a >> 32 >> 32"}},
      {Fn::Equal, {"$a == $b", "$a == $b"}},
      {Fn::Less, {"$a < $b", "$a < $b"}},
      {Fn::LessEqual, {"$a <= $b", "$a <= $b"}},
      {Fn::Scale, {"$a == 0 ? 0 : $a * $b"}},
      {Fn::Select, {"$a ? $b : $c", "$a ? $b : $c"}},
      {Fn::Clamp, {"smaller(larger($a, $b), $c)", "smaller(larger($a, $b), $c)"}},
      {Fn::Gate, {"gate($a, $b, $c, $d)"}},
  };
  return table;
}

std::string cast(DType dtype, const std::string& value) { return fmt::format("(({})({}))", value_type(dtype), value); }

std::string rounded(DType dtype, const std::string& value) { return loaded(dtype, to_store(dtype, value)); }

Array identity_element(Fn fn, DType dtype) {
  Array element = Array::uninitialized({dtype, {}});
  ir::fill_with_identity(element, fn);
  return element;
}

}  // namespace

bool is_supported(DType dtype) { return dtype <= DType::Float64; }

bool is_readable(DType dtype) { return is_supported(dtype) || is_integer(dtype); }

std::string element_type(DType dtype) { return dtype == DType::BFloat16 ? "b16" : stored_type(dtype); }

std::string stored_type(DType dtype) {
  if (dtype == DType::Float32) return "float";
  if (dtype == DType::Float64) return "double";
  return fmt::format("{}{}", kind_of(dtype) == Kind::Signed ? 'i' : 'u', 8 * size_of(dtype));
}

std::string value_type(DType dtype) {
  if (dtype == DType::Bool) return "bool";
  return is_half(dtype) ? "float" : stored_type(dtype);
}

DType accumulator_of(DType dtype) {
  if (is_float(dtype)) return is_half(dtype) ? DType::Float32 : dtype;
  return kind_of(dtype) == Kind::Signed ? DType::Int64 : DType::UInt64;
}

std::string loaded(DType dtype, const std::string& stored) {
  if (dtype == DType::Bool) return fmt::format("({} != 0)", stored);
  return is_half(dtype) ? fmt::format("{}_value({})", dtype, stored) : stored;
}

std::string to_store(DType dtype, const std::string& value) {
  return is_half(dtype) ? fmt::format("{}_bits({})", dtype, value) : value;
}

std::string converted(DType from, DType to, const std::string& value) {
  if (from == to) return value;
  if (is_half(to)) return rounded(to, fmt::format("to_odd({})", is_float(from) ? value : cast(DType::Float64, value)));
  if (!is_float(from) || !is_integer(to)) return cast(to, value);
  return cast(to, fmt::format("to_integer({}, {}ull)", value, identity_element(Fn::Min, to).get<uint64_t>(0)));
}

std::string applied(Fn fn, DType dtype, const std::vector<std::string>& operands) {
  const Formula& formula = formulas().at(fn);
  const std::string_view pattern = is_float(dtype) ? formula.real : formula.integer;
  std::string text;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '$') {
      text += pattern[at];
    } else {
      const std::string& operand = operands.at(pattern[++at] - 'a');
      text += is_float(dtype) ? operand : cast(accumulator_of(dtype), operand);
    }
  }
  if (ir::function_of(fn).result == ir::ResultType::Bool) return "(" + text + ")";
  return is_half(dtype) ? rounded(dtype, text) : cast(dtype, text);
}

std::string identity_of(Fn fn, DType dtype) {
  if (is_float(dtype) && (fn == Fn::Max || fn == Fn::Min))
    return cast(dtype, fn == Fn::Max ? "-infinity()" : "infinity()");
  return cast(dtype, fmt::format("{}ull", identity_element(fn, dtype).get<uint64_t>(0)));
}

}  // namespace burnish::cuda
