#include "runtime/kernel_check.h"

#include <cmath>

#include "backend/operands.h"
#include "core/errors.h"
#include "graph/reference.h"

namespace burnish::runtime {
namespace {

// Of an output's largest element. Sums of a few hundred thousand float32 terms that mostly cancel come near it, and a
// wrong index or a missed term is far beyond it.
constexpr double kTolerance = 1e-3;

// Rounding both factors to bfloat16 moves a product by up to 2^-7 of itself, where float32 moves it by 2^-24.
constexpr double kRoundedTolerance = 2e-2;

// An output that is all rounding error, such as the gradient of a bias that a softmax cancels, has no scale of its own.
constexpr double kNegligible = 1e-6;

}  // namespace

Arrays reference_results(const Device* device, const backend::KernelRequest& request,
                         const backend::Arguments& arguments) {
  return ir::evaluate(*request.op, backend::read_operands(device, request, arguments));
}

std::optional<std::string> first_difference(const Device* device, const Arrays& expected,
                                            const backend::Arguments& arguments, bool may_round) {
  const double tolerance = may_round ? kRoundedTolerance : kTolerance;
  for (size_t output = 0; output < expected.size(); ++output) {
    const Array actual = backend::read_operand(
        device, {expected[output].dtype(), Layout::dense(expected[output].shape())}, arguments.outputs[output]);
    if (actual.identical(expected[output])) continue;
    const auto wanted = expected[output].to_vector<Complex>();
    double scale = 0;
    for (const Complex& value : wanted) {
      if (std::isfinite(std::abs(value))) scale = std::max(scale, std::abs(value));
    }
    const double allowed = is_inexact(actual.dtype()) ? tolerance * scale + kNegligible : 0;
    for (int64_t i = 0; i < actual.size(); ++i) {
      const auto got = actual.get<Complex>(i);
      const bool both_nan = std::isnan(std::abs(got)) && std::isnan(std::abs(wanted[i]));
      if (got == wanted[i] || both_nan || std::abs(got - wanted[i]) <= allowed) continue;
      return fmt::format("element {} of output {} is {}, where the reference gives {}", i, output, got.real(),
                         wanted[i].real());
    }
  }
  return std::nullopt;
}

}  // namespace burnish::runtime
