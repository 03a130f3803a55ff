#pragma once

#include <cstdint>
#include <random>
#include <span>

namespace burnish::model {

/// Applied in Transformers' order: the temperature, then top-k, then top-p.
struct Sampling {
  /// Zero takes the likeliest token.
  double temperature = 0;

  /// Only so many of the likeliest tokens are drawn from. Zero for all.
  int64_t top_k = 0;

  /// Only the fewest likeliest tokens whose probabilities add up to this.
  double top_p = 1;

  uint64_t seed = 0;
};

/// Chooses one sequence's tokens.
class Sampler {
 public:
  /// Rejects settings that are out of range.
  explicit Sampler(const Sampling& sampling);

  /// Rejects scores that hold NaN, or leave no token.
  int32_t choose(std::span<const float> logits);

 private:
  Sampling sampling_;
  std::mt19937_64 random_;
};

}  // namespace burnish::model
