#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace burnish::train {

/// The rows that follow `piece`, which is a part of `rows`: as many as it has, or what is left.
inline std::span<const int64_t> piece_after(std::span<const int64_t> piece, std::span<const int64_t> rows) {
  const auto rest = rows.subspan(piece.data() + piece.size() - rows.data());
  return rest.first(std::min(piece.size(), rest.size()));
}

}  // namespace burnish::train
