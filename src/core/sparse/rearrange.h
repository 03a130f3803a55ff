#pragma once

#include "core/sparse/pattern.h"

// Patterns made from others. Those that a step may ask for again are remembered.
namespace burnish::csr {

/// Each member's transpose, and for each of its entries the one that it came from.
Derived transposed(const PatternPtr& pattern);

/// The sorted, distinct places of `a` and of `b`, which may be null, and where each entry of `a` and then of `b` goes.
Derived merged(const PatternPtr& a, const PatternPtr& b = nullptr);

// The rest keep the entries' order.

/// One tall matrix of all the members' rows.
PatternPtr stacked(const PatternPtr& pattern);

/// The rows of one tall matrix, dealt out to members.
PatternPtr unstacked(const PatternPtr& pattern, const Extent& extent);

/// A batch of all the members of `parts`, which have these rows and columns.
PatternPtr joined(const std::vector<PatternPtr>& parts, int64_t rows, int64_t columns);
PatternPtr repeated(const PatternPtr& pattern, int64_t times);
PatternPtr member_of(const Pattern& pattern, int64_t member);

/// With int64 indices.
PatternPtr widened(const PatternPtr& pattern);

/// True if a dense row would be far larger than the pattern, so that its unused columns are worth dropping.
bool is_too_wide(const Pattern& pattern);

/// The columns that any of the patterns uses, sorted.
std::vector<int64_t> used_columns(const std::vector<PatternPtr>& patterns);

/// With each column replaced by its place in `used`.
PatternPtr compacted(const Pattern& pattern, const std::vector<int64_t>& used);

}  // namespace burnish::csr
