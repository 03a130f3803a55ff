#pragma once

#include <functional>
#include <vector>

namespace burnish::train {

/// Gives its value at a point, and writes its gradient there.
using Differentiable = std::function<double(const std::vector<double>& point, std::vector<double>& gradient)>;

/// L-BFGS with a backtracking line search, for a convex function that is never negative. It moves `point` downhill
/// until the value stops falling, or for at most so many iterations.
void minimize(const Differentiable& function, std::vector<double>& point, int most_iterations);

}  // namespace burnish::train
