#include "run/bisection.h"

#include <algorithm>
#include <iterator>

namespace assay {
namespace {

using Positions = std::vector<size_t>;

Positions joined(const Positions& a, const Positions& b) {
  Positions both;
  std::ranges::merge(a, b, std::back_inserter(both));
  return both;
}

/// Delta debugging. The victim fails after `suspects` together with `kept`.
Positions minimise(const Positions& suspects, const Positions& kept, const Probe& fails_after) {
  if (suspects.size() <= 1) return suspects;
  const auto middle = suspects.begin() + static_cast<std::ptrdiff_t>(suspects.size() / 2);
  const Positions early(suspects.begin(), middle);
  const Positions late(middle, suspects.end());
  if (fails_after(joined(late, kept))) return minimise(late, kept, fails_after);
  if (fails_after(joined(early, kept))) return minimise(early, kept, fails_after);
  const Positions needed = minimise(early, joined(late, kept), fails_after);
  return joined(needed, minimise(late, joined(needed, kept), fails_after));
}

}  // namespace

std::vector<size_t> find_culprits(const std::vector<size_t>& suspects, const Probe& fails_after) {
  return minimise(suspects, {}, fails_after);
}

}  // namespace assay
