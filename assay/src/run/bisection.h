#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace assay {

/// Whether the victim fails after these of its predecessors, given by their ascending positions.
using Probe = std::function<bool(const std::vector<size_t>&)>;

/// Narrows `suspects`, after which the victim fails, to those that it needs in order to fail. That takes about two
/// probes for each halving. The victim was seen to fail after exactly the result.
std::vector<size_t> find_culprits(const std::vector<size_t>& suspects, const Probe& fails_after);

}  // namespace assay
