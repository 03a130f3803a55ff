#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/shape.h"
#include "distributed/group.h"

namespace burnish::train {

/// The rows that follow `piece`, which is a part of `rows`: as many as it has, or what is left.
inline std::span<const int64_t> piece_after(std::span<const int64_t> piece, std::span<const int64_t> rows) {
  const auto rest = rows.subspan(piece.data() + piece.size() - rows.data());
  return rest.first(std::min(piece.size(), rest.size()));
}

/// One replica's run of the rows, in whole units but for the last. It may be empty.
inline std::span<const int64_t> share_of(std::span<const int64_t> rows, int64_t unit,
                                         const distributed::Group& replicas) {
  const int64_t units = ceil_div(std::ssize(rows), unit);
  const auto start_of = [&](int rank) {
    return std::min(ceil_div(units * rank, replicas.size()) * unit, std::ssize(rows));
  };
  return rows.first(start_of(replicas.rank() + 1)).subspan(start_of(replicas.rank()));
}

}  // namespace burnish::train
