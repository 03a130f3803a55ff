#include "train/arrangement.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace burnish::train {

double distance(const Array& a, const Array& b) {
  double squares = 0;
  for (int64_t i = 0; i < a.size(); ++i) squares += std::pow(a.get<double>(i) - b.get<double>(i), 2);
  return std::sqrt(squares);
}

int64_t Arrangement::slice_rows(int64_t rows, int64_t bytes_per_row) const {
  if (slice_bytes == 0) return rows;
  const int64_t wanted = ceil_div(slice_bytes, std::max<int64_t>(bytes_per_row, 1));
  return ceil_div(rows, std::max<int64_t>(rows / wanted, 1));
}

// Lanes have no barriers, but each has gradients and a slice of its own, so they are used only where those are small
// beside the whole batch's activations.
Arrangement arrange(const compile::Footprint& footprint, int64_t rows, int threads) {
  constexpr int64_t kSpareBytes = 32 << 20;
  constexpr int64_t kEnoughRows = 16;  // to keep a product's tiles full, however small the activations
  const int64_t slice_bytes = footprint.slice_bytes();
  const int64_t share_bytes = footprint.activation_bytes / threads;
  const int64_t lane_bytes = (threads - 1) * (footprint.parameter_bytes + std::min(slice_bytes, share_bytes));
  const bool fills_lanes = rows >= kEnoughRows * threads || (rows >= threads && share_bytes >= slice_bytes);
  if (fills_lanes && lane_bytes <= std::max(kSpareBytes, footprint.activation_bytes / 4)) {
    return {threads, slice_bytes};
  }
  const int64_t shared_slice = slice_bytes * std::max(threads / 2, 1);
  return {1, footprint.activation_bytes >= 2 * shared_slice ? shared_slice : 0};
}

bool samples_are_independent(const runtime::Function& predict, const Arrays& weights, const Arrays& inputs) {
  const auto predict_rows = [&](int64_t first, int64_t count) {
    Arrays arguments = weights;
    for (const Array& input : inputs) arguments.push_back(input.rows(first, count));
    return predict(arguments);
  };
  try {
    const Arrays together = predict_rows(0, 2);
    const Arrays apart[] = {predict_rows(0, 1), predict_rows(1, 1)};
    for (size_t i = 0; i < together.size(); ++i) {
      if (together[i].rank() == 0 || together[i].shape()[0] != 2) return false;
      const Array rows[] = {together[i].rows(0, 1), together[i].rows(1, 1)};
      if (apart[0][i].type() != rows[0].type() || apart[1][i].type() != rows[1].type()) return false;
      const double error = distance(rows[0], apart[0][i]) + distance(rows[1], apart[1][i]);
      if (!(error < kAgreement * distance(rows[0], rows[1]))) return false;
    }
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace burnish::train
