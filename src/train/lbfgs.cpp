#include "train/lbfgs.h"

#include <cmath>
#include <deque>
#include <numeric>

namespace burnish::train {
namespace {

using Vector = std::vector<double>;

double inner(const Vector& a, const Vector& b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0); }

void add_multiple(Vector& sum, double factor, const Vector& addend) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * addend[i];
}

struct Secant {
  Vector step, change;  // of the point, and of the gradient
  double curvature;
};

// The two-loop recursion. With no history it is the step that would reach zero if the function were linear.
Vector newton_step(const std::deque<Secant>& history, const Vector& gradient, double value) {
  Vector direction = gradient;
  Vector shares(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = inner(history[i].step, direction) / history[i].curvature;
    add_multiple(direction, -shares[i], history[i].change);
  }
  const double scale = history.empty() ? std::abs(value) / inner(gradient, gradient)
                                       : history.back().curvature / inner(history.back().change, history.back().change);
  for (double& element : direction) element *= scale;
  for (size_t i = 0; i < history.size(); ++i)
    add_multiple(direction, shares[i] - inner(history[i].change, direction) / history[i].curvature, history[i].step);
  return direction;
}

}  // namespace

void minimize(const Differentiable& function, Vector& point, int most_iterations) {
  constexpr size_t kMemory = 8;
  constexpr int kMostCuts = 15, kMostStalls = 3;
  constexpr double kCut = 0.3, kSufficient = 1e-4, kStall = 1e-4;
  std::deque<Secant> history;
  Vector gradient(point.size());
  double value = function(point, gradient);
  for (int iteration = 0, stalls = 0; iteration < most_iterations && stalls < kMostStalls; ++iteration) {
    const Vector direction = newton_step(history, gradient, value);
    const double slope = inner(direction, gradient);
    if (!(slope > 0) || !std::isfinite(slope)) return;
    Vector next;
    Vector next_gradient(point.size());
    double next_value = 0;
    for (int cuts = 0;; ++cuts) {
      if (cuts == kMostCuts) return;
      const double length = std::pow(kCut, cuts);
      add_multiple(next = point, -length, direction);
      next_value = function(next, next_gradient);
      if (next_value <= value - kSufficient * length * slope) break;
    }
    Secant secant{next, next_gradient};
    add_multiple(secant.step, -1, point);
    add_multiple(secant.change, -1, gradient);
    secant.curvature = inner(secant.step, secant.change);
    if (secant.curvature > 0) history.push_back(std::move(secant));
    if (history.size() > kMemory) history.pop_front();
    stalls = value - next_value < kStall * std::abs(value) ? stalls + 1 : 0;
    point = std::move(next);
    gradient = std::move(next_gradient);
    value = next_value;
  }
}

}  // namespace burnish::train
