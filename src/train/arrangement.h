#pragma once

#include "compile/footprint.h"
#include "runtime/function.h"

namespace burnish::train {

/// How a batch is cut up. Either each thread is a lane with gradients of its own and single-threaded kernels, or there
/// is one lane whose kernels use every thread. A lane takes its share a slice at a time.
struct Arrangement {
  int lanes = 1;

  /// The activations that a slice should hold. Zero for the whole batch at once.
  int64_t slice_bytes = 0;

  /// The rows of a slice, for a lane's share of `rows` rows with this many bytes of activations each.
  int64_t slice_rows(int64_t rows, int64_t bytes_per_row) const;
};

/// The best arrangement if samples are independent. It depends on nothing measured, so that runs repeat bit for bit.
Arrangement arrange(const compile::Footprint& footprint, int64_t rows, int threads);

/// Rounding moves a prediction by about a millionth; mixing samples moves it by a good part of their difference.
constexpr double kAgreement = 1e-3;

/// Euclidean.
double distance(const Array& a, const Array& b);

/// True if two samples of the batch give the same predictions apart as together. `predict` takes `weights` and then the
/// inputs. False also where the model refuses other batch sizes, or the two cannot be told apart.
bool samples_are_independent(const runtime::Function& predict, const Arrays& weights, const Arrays& inputs);

}  // namespace burnish::train
