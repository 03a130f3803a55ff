#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "frameworks/framework.h"

namespace assay {

/// What one process settled. Cases are given by their place among those that it was asked to run.
struct Verdicts {
  std::vector<std::pair<size_t, Case>> settled;
  std::vector<std::vector<size_t>> run_again;  // each group in a fresh process
};

/// A case passes only if it was seen to finish and its process ended well. So when a shared process does not, only a
/// case that was seen to fail is settled, and the others run again.
Verdicts judge(size_t test_count, Observation seen, const Exit& exit);

}  // namespace assay
