#pragma once

#include <cstddef>
#include <vector>

#include "compile/memory_plan.h"

namespace burnish::compile {

/// Which bytes of an arena are taken at which launches. It is a segment tree over time whose nodes merge neighbouring
/// blocks, so that finding a gap does not visit every buffer that is alive.
class Occupancy {
 public:
  explicit Occupancy(size_t launches);

  /// Takes the lowest gap of this size that is free for the whole lifetime, and gives its offset.
  size_t take(const Lifetime& lifetime, size_t bytes);

 private:
  // Sorted, and neither overlapping nor touching.
  struct Block {
    size_t begin, end;
  };
  using Blocks = std::vector<Block>;

  struct Span {
    Blocks throughout;  // those whose lifetime covers this span, but not the one above
    Blocks sometime;    // those, and all of the spans below
  };

  /// False if the block was taken already.
  static bool add(Blocks& blocks, Block block);

  size_t leaves_;
  std::vector<Span> spans_;  // the halves of span i are 2i and 2i + 1
};

}  // namespace burnish::compile
