#pragma once

#include "autodiff/scan.h"

namespace burnish::compile {

/// A loop's `body` for one of `parts` equal slices of the batch, which must be the first axis of its carries, its rows
/// of the sequences and its results. Absent if samples may mix.
std::optional<ir::Graph> body_for_part_of_batch(const ir::Scan& scan, const ir::Graph& body, int64_t parts);

}  // namespace burnish::compile
