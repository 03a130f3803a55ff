#pragma once

#include <optional>

#include "graph/node.h"

namespace burnish::compile {

/// Proves that a graph treats each sample of a batch alone, and all alike, by following the batch through its nodes.
///
/// `input_axes` has each input's sample axis, or -1 for one that all samples share, as they do any other parameter.
/// The result has each output's sample axis, whose length is the batch size, or -1 for one that depends on no sample.
/// It is absent if a sample may affect another's result, if its place in the batch may affect its own (random draws
/// aside), if an output has no such axis, or if the batch has fewer than two samples, which shows nothing.
///
/// It sees one graph only. If tracing read a value, pass that among the outputs and require -1 of it. A constant that
/// tracing made from the batch size, as in x / len(x), looks like any other.
std::optional<std::vector<int64_t>> batch_axes(const ir::Values& outputs, const ir::Values& inputs,
                                               const std::vector<int64_t>& input_axes);

}  // namespace burnish::compile
