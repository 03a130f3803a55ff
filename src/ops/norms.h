#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// |x| to the power p.
Value magnitude_power(const Value& x, double p);

/// The p-th root of a sum of such powers. At zero its derivative is zero, as PyTorch has it for norms.
Value norm_root(const Value& total, double p);

/// x / (bias + alpha * the mean of x² over `size` neighbouring channels)^beta. Channels are second.
Value local_response_norm(const Value& x, int64_t size, double alpha, double beta, double bias);

}  // namespace burnish::ir
