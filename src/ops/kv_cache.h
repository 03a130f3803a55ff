#pragma once

#include "graph/node.h"

// A key/value cache is [heads, capacity, width], with a row for each position. How much of it is in use is an operand,
// an int64 scalar, so one plan serves every length.
namespace burnish::ir {

/// (cache, rows [heads, count, width], start): the cache with these rows from that position on. They must fit.
class WriteToCache final : public Op {
 public:
  std::string_view name() const override { return "WriteToCache"; }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;
};

/// (a [heads, m, k], cache, length): a times the cache, whose rows from that length on count as zeros.
class TimesCache final : public Op {
 public:
  explicit TimesCache(bool transposed) : transposed(transposed) {}
  std::string_view name() const override { return "TimesCache"; }
  std::string attributes() const override { return transposed ? "transposed" : ""; }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  /// As keys are: the result then has a column for each position.
  const bool transposed;
};

}  // namespace burnish::ir
