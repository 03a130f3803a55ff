#pragma once

#include <optional>

#include "graph/node.h"

// In the formulas x is the prediction, y the target, and d = x - y.
namespace burnish::ir {

/// The loss of each element or sample, and what their sum is divided by to give the mean.
struct Losses {
  Value each, count;

  /// Counts every element once.
  static Losses counted(const Value& each);
};

struct ClassOptions {
  /// One weight per class, or absent.
  Value weights;

  /// Labels equal to this count for nothing.
  std::optional<int64_t> ignore_index;

  /// The share of each target that is spread evenly over all classes.
  double smoothing = 0;
};

/// Classes lie along the last axis. The target is integer labels, with no such axis, or probabilities in x's shape.
Losses negative_log_likelihood(const Value& log_probabilities, const Value& target, const ClassOptions& options = {});
Losses cross_entropy(const Value& logits, const Value& target, const ClassOptions& options = {});

// The rest give each element's loss. They never broadcast: y has the shape of x.

Value squared_error(const Value& x, const Value& y);
Value absolute_error(const Value& x, const Value& y);

/// d²/2 if |d| < delta, else delta (|d| - delta/2).
Value huber(const Value& x, const Value& y, double delta);

/// -y log(x + 1e-12) - (1 - y) log(1 - x + 1e-12).
Value binary_cross_entropy(const Value& x, const Value& y);

/// The same of sigmoid(x), exact for any x.
Value binary_cross_entropy_with_logits(const Value& x, const Value& y);

/// y (log y - x), or zero where y <= 0.
Value kl_divergence(const Value& x, const Value& y);

/// max(0, margin - y x).
Value hinge(const Value& x, const Value& y, double margin);

/// log(1 + exp(-y x)).
Value soft_margin(const Value& x, const Value& y);

/// y is nonzero at a sample's classes, along the last axis, which the result lacks. It is the sum of
/// max(0, 1 - x[t] + x[i]) over those classes t and the others i, divided by the number of classes.
Value multi_label_margin(const Value& x, const Value& y);

}  // namespace burnish::ir
