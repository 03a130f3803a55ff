#include "runtime/kernel_check.h"

#include <cmath>
#include <random>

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

// Below this, float32 functions such as 1 - tanh(x) have no correct digits.
constexpr double kNegligible = 1e-6;

// Each inexact element is moved by up to this share of itself.
Arrays with_noise(Arrays operands, double share, uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<double> factor(1 - share, 1 + share);
  for (Array& operand : operands) {
    if (!is_inexact(operand.dtype()) || operand.size() == 1) continue;
    operand = operand.copy();
    for (int64_t i = 0; i < operand.size(); ++i) operand.set(i, operand.get<Complex>(i) * factor(engine));
  }
  return operands;
}

}  // namespace

KernelCheck::KernelCheck(const Device* device, const backend::KernelRequest& request,
                         const backend::Arguments& arguments)
    : device_(device),
      op_(request.op),
      operands_(backend::read_operands(device, request, arguments)),
      expected_(ir::evaluate(*op_, operands_)) {}

// A result whose terms cancel, such as the gradient of a bias before a norm, is all rounding error and has no scale of
// its own. Its terms' scale shows in how far it moves when the operands are disturbed. The noise is some hundreds of
// roundings, and still far less than a missed term.
bool KernelCheck::is_explained_by_noise(size_t output, int64_t element, double error, bool may_round) {
  constexpr size_t kTrials = 6;
  const double share = may_round ? 0x1p-6 : 0x1p-14;
  for (size_t trial = 0; trial < kTrials; ++trial) {
    if (trial == noisy_results_.size())
      noisy_results_.push_back(ir::evaluate(*op_, with_noise(operands_, share, trial)));
    const Complex moved = noisy_results_[trial][output].get<Complex>(element) - expected_[output].get<Complex>(element);
    if (error <= std::abs(moved)) return true;
  }
  return false;
}

std::optional<std::string> KernelCheck::first_difference(const backend::Arguments& arguments, bool may_round) {
  const double tolerance = may_round ? kRoundedTolerance : kTolerance;
  for (size_t output = 0; output < expected_.size(); ++output) {
    const Array& expected = expected_[output];
    const Array actual =
        backend::read_operand(device_, {expected.dtype(), Layout::dense(expected.shape())}, arguments.outputs[output]);
    if (actual.identical(expected)) continue;
    if (actual.dtype() == DType::String) return fmt::format("output {} has other strings than the reference", output);
    const auto wanted = expected.to_vector<Complex>();
    double scale = 0;
    for (const Complex& value : wanted) {
      if (std::isfinite(std::abs(value))) scale = std::max(scale, std::abs(value));
    }
    // A number near the middle of two levels may be rounded to either.
    const double allowed = is_inexact(actual.dtype()) ? tolerance * scale + kNegligible : may_round ? 1 : 0;
    for (int64_t i = 0; i < actual.size(); ++i) {
      const auto got = actual.get<Complex>(i);
      const bool both_nan = std::isnan(std::abs(got)) && std::isnan(std::abs(wanted[i]));
      if (got == wanted[i] || both_nan || std::abs(got - wanted[i]) <= allowed) continue;
      if (is_inexact(actual.dtype()) && is_explained_by_noise(output, i, std::abs(got - wanted[i]), may_round))
        continue;
      return fmt::format("element {} of output {} is {}, where the reference gives {}", i, output, got.real(),
                         wanted[i].real());
    }
  }
  return std::nullopt;
}

}  // namespace burnish::runtime
