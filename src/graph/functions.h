#pragma once

#include <tuple>

#include "graph/elementwise.h"

namespace burnish::ir {

/// A function's reference values, from an array of operands. A null entry is a kind of number that it does not take.
struct Formulas {
  double (*real)(const double*) = nullptr;
  Complex (*complex)(const Complex*) = nullptr;
  int64_t (*signed_integer)(const int64_t*) = nullptr;
  uint64_t (*unsigned_integer)(const uint64_t*) = nullptr;  // and bool

  template <class Wide>
  auto on() const {
    return std::get<Wide (*)(const Wide*)>(std::tuple(real, complex, signed_integer, unsigned_integer));
  }
};

/// What a derivative rule sees: the operands, the result, and the tangent of one operand.
struct Partial {
  const Values& x;
  const Value& y;
  size_t operand;
  const Value& t;
};

enum class ResultType : uint8_t { Same, Bool, Real, Complex };

/// All that is known about one element-wise function.
struct Function {
  Fn fn;
  std::string_view name;
  size_t arity;
  Formulas formulas;

  /// That operand's share of the result's tangent. Null, or an absent value, for none.
  Value (*derivative)(const Partial&) = nullptr;
  ResultType result = ResultType::Same;

  /// The transposed derivative, where it differs: a diagonal map is its own transpose unless it splits complex parts.
  Value (*adjoint)(const Partial&) = nullptr;
};

const Function& function_of(Fn fn);

/// Every function, in the order of Fn.
const std::vector<Function>& all_functions();

}  // namespace burnish::ir
