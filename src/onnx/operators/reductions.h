#pragma once

#include "graph/node.h"

namespace burnish::importer {

/// |x| to the power p.
ir::Value magnitude_power(const ir::Value& x, double p);

/// The p-th root of a sum of such powers. At zero its derivative is zero, as PyTorch has it for norms.
ir::Value norm_root(const ir::Value& total, double p);

}  // namespace burnish::importer
