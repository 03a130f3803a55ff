#include "model/generation/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/errors.h"

namespace burnish::model {
namespace {

struct Candidate {
  double weight;
  int32_t token;

  bool is_likelier_than(const Candidate& other) const {
    return weight > other.weight || (weight == other.weight && token < other.token);
  }
};

double total_weight(const std::vector<Candidate>& candidates) {
  return std::accumulate(candidates.begin(), candidates.end(), 0.0,
                         [](double sum, const Candidate& candidate) { return sum + candidate.weight; });
}

// It sorts no more than it needs, as a few tokens hold most of the weight.
void keep_nucleus(std::vector<Candidate>& candidates, double share) {
  double missing = share * total_weight(candidates);
  int64_t kept = 0;
  for (int64_t sorted = 0; kept < std::ssize(candidates) && (missing > 0 || kept == 0); ++kept) {
    if (kept == sorted) {
      sorted = std::min(std::ssize(candidates), 8 * sorted + 64);
      std::ranges::partial_sort(candidates.begin() + kept, candidates.begin() + sorted, candidates.end(),
                                &Candidate::is_likelier_than);
    }
    missing -= candidates[kept].weight;
  }
  candidates.resize(kept);
}

}  // namespace

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) {
  if (!(sampling.temperature >= 0 && std::isfinite(sampling.temperature)))
    reject("the temperature must be 0 or more, not {}", sampling.temperature);
  if (sampling.top_k < 0) reject("top-k must be 0 or more, not {}", sampling.top_k);
  if (!(sampling.top_p > 0 && sampling.top_p <= 1))
    reject("top-p must be above 0 and at most 1, not {}", sampling.top_p);
}

int32_t Sampler::choose(std::span<const float> logits) {
  float highest = -INFINITY;
  int32_t best = 0;
  for (const float& logit : logits) {
    if (logit <= highest) continue;
    highest = logit;
    best = static_cast<int32_t>(&logit - logits.data());
    if (std::isnan(highest)) break;
  }
  if (!std::isfinite(highest))
    fail("the model's scores for the next token are not finite, so its weights or their results are not");
  if (sampling_.temperature == 0) return best;

  std::vector<Candidate> candidates;
  for (int32_t token = 0; token < std::ssize(logits); ++token) {
    const double weight = std::exp((logits[token] - highest) / sampling_.temperature);
    if (weight > 0) candidates.push_back({weight, token});
  }
  if (const int64_t count = sampling_.top_k; count > 0 && count < std::ssize(candidates)) {
    std::ranges::partial_sort(candidates, candidates.begin() + count, &Candidate::is_likelier_than);
    candidates.resize(count);
  }
  if (sampling_.top_p < 1) keep_nucleus(candidates, sampling_.top_p);
  // The standard distributions differ from one library to another.
  double left = std::ldexp(static_cast<double>(random_() >> 11), -53) * total_weight(candidates);
  for (const Candidate& candidate : candidates) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return best;
}

}  // namespace burnish::model
