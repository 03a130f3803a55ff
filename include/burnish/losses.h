#pragma once

#include <optional>

#include "burnish/tensor.h"

// In the formulas x is the prediction, y the target, and d = x - y. Unless y holds labels it has the shape of x: a loss
// never broadcasts.
namespace burnish {

enum class Reduction : uint8_t { Mean, Sum, None };

struct ClassLossOptions {
  /// The axis of the classes. Unset: the second, or the only one.
  std::optional<int64_t> axis;

  /// One for each class. The mean over labels is then weighted too.
  std::optional<Tensor> weights;

  /// Labels equal to this count for nothing. Any other that is out of range is an InputError when the loss is read.
  int64_t ignore_index = -100;

  /// The share of each target that is spread evenly over all classes.
  double label_smoothing = 0;

  Reduction reduction = Reduction::Mean;
};

/// y is integer labels, in the shape of x without its axis of classes, or probabilities in the shape of x.
BURNISH_API Tensor cross_entropy(const Tensor& logits, const Tensor& y, const ClassLossOptions& options = {});
BURNISH_API Tensor nll_loss(const Tensor& log_probabilities, const Tensor& y, const ClassLossOptions& options = {});

/// d²
BURNISH_API Tensor mse_loss(const Tensor& x, const Tensor& y, Reduction reduction = Reduction::Mean);

/// |d|
BURNISH_API Tensor l1_loss(const Tensor& x, const Tensor& y, Reduction reduction = Reduction::Mean);

/// The sum of |x|.
BURNISH_API Tensor l1_cost(const Tensor& x);

/// d²/2 if |d| < delta, else delta (|d| - delta/2). With the default delta it is Torch's SmoothL1.
BURNISH_API Tensor huber_loss(const Tensor& x, const Tensor& y, double delta = 1,
                              Reduction reduction = Reduction::Mean);

/// -w (y log(x + 1e-12) + (1 - y) log(1 - x + 1e-12)), where the weights w broadcast to x.
BURNISH_API Tensor bce_loss(const Tensor& x, const Tensor& y, const std::optional<Tensor>& weights = {},
                            Reduction reduction = Reduction::Mean);

/// `bce_loss` of sigmoid(x), exact for any x.
BURNISH_API Tensor bce_with_logits_loss(const Tensor& x, const Tensor& y, const std::optional<Tensor>& weights = {},
                                        Reduction reduction = Reduction::Mean);

/// y (log y - x), or zero where y <= 0. The mean is over all elements.
BURNISH_API Tensor kl_div_loss(const Tensor& x, const Tensor& y, Reduction reduction = Reduction::Mean);

/// max(0, margin - y x), for y of -1 or 1.
BURNISH_API Tensor margin_loss(const Tensor& x, const Tensor& y, double margin = 1,
                               Reduction reduction = Reduction::Mean);

/// log(1 + exp(-y x)), for y of -1 or 1.
BURNISH_API Tensor soft_margin_loss(const Tensor& x, const Tensor& y, Reduction reduction = Reduction::Mean);

/// y is 1 at a sample's classes, along the last axis, and 0 elsewhere. A sample's loss is the sum of
/// max(0, 1 - x[t] + x[i]) over those classes t and the others i, divided by the number of classes.
BURNISH_API Tensor multi_label_margin_loss(const Tensor& x, const Tensor& y, Reduction reduction = Reduction::Mean);

struct CtcLossOptions {
  int64_t blank = 0;

  /// A target that its frames are too few for counts as zero, and not as infinity. Its gradient is zero either way.
  bool zero_infinity = false;

  /// As in PyTorch, the mean is over the samples, of each one's loss divided by the length of its target.
  Reduction reduction = Reduction::Mean;
};

/// Connectionist temporal classification. `scores` is [frames, samples, symbols], of logits or log-probabilities, and
/// `targets` is [samples, longest]. The lengths say how many of each sample's frames and labels count.
/// It has first derivatives only.
BURNISH_API Tensor ctc_loss(const Tensor& scores, const Tensor& targets, const Tensor& input_lengths,
                            const Tensor& target_lengths, const CtcLossOptions& options = {});

}  // namespace burnish
