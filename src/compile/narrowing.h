#pragma once

#include <functional>

#include "compile/part.h"

namespace burnish::compile {

/// An axis on which the region is one unbroken stretch, if it is whole on all the others.
std::optional<int64_t> sole_cut_axis(const ir::Region& region, const Shape& shape);

/// Gives a part of a value that has to be computed whole.
using Cut = std::function<ir::Value(const ir::Value&, const Part&)>;

/// The given part of each output, from a graph in which each node computes only what its readers need, if they all
/// need the same. Slices in the graph are needs too.
ir::Values narrow(const ir::Values& outputs, const std::vector<Need>& needs, const Cut& cut);

}  // namespace burnish::compile
