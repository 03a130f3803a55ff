#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// Connectionist temporal classification: for each sample, minus the log of the probability of all the ways in which
/// its frames spell its target. The result is [samples], and infinite with a zero gradient where there is no way.
///
/// `log_probabilities` is [samples, frames, symbols] and `targets` [samples, longest]. `frames` and `lengths` say how
/// many of each sample's frames and labels count. It has first derivatives only.
Value ctc(const Value& log_probabilities, const Value& targets, const Value& frames, const Value& lengths,
          int64_t blank);

}  // namespace burnish::ir
