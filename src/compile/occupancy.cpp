#include "compile/occupancy.h"

#include <algorithm>
#include <bit>

namespace burnish::compile {

Occupancy::Occupancy(size_t launches) : leaves_(std::bit_ceil(launches)), spans_(2 * leaves_) {}

bool Occupancy::add(Blocks& blocks, Block block) {
  const auto first = std::ranges::lower_bound(blocks, block.begin, {}, &Block::end);
  const auto last = std::ranges::upper_bound(first, blocks.end(), block.end, {}, &Block::begin);
  if (first == last) {
    blocks.insert(first, block);
    return true;
  }
  if (first->begin <= block.begin && block.end <= first->end) return false;
  *first = {std::min(first->begin, block.begin), std::max((last - 1)->end, block.end)};
  blocks.erase(first + 1, last);
  return true;
}

size_t Occupancy::take(const Lifetime& lifetime, size_t bytes) {
  const size_t first = leaves_ + lifetime.first;
  const size_t last = leaves_ + lifetime.last;
  std::vector<size_t> covered;  // the fewest spans that make up the lifetime
  for (size_t low = first, high = last + 1; low < high; low /= 2, high /= 2) {
    if (low % 2 == 1) covered.push_back(low++);
    if (high % 2 == 1) covered.push_back(--high);
  }
  std::vector<const Blocks*> taken;
  const auto avoid = [&](const Blocks& blocks) {
    if (!blocks.empty()) taken.push_back(&blocks);
  };
  for (const size_t span : covered) avoid(spans_[span].sometime);
  for (size_t low = first / 2, high = last / 2; low > 0; low /= 2, high /= 2) {
    avoid(spans_[low].throughout);
    if (high != low) avoid(spans_[high].throughout);
  }
  size_t start = 0;
  for (size_t i = 0, agreeing = 0; agreeing < taken.size(); i = (i + 1) % taken.size(), ++agreeing) {
    auto block = std::ranges::upper_bound(*taken[i], start, {}, &Block::end);
    for (; block != taken[i]->end() && block->begin < start + bytes; ++block) {
      start = block->end;
      agreeing = 0;
    }
  }
  for (size_t span : covered) {
    add(spans_[span].throughout, {start, start + bytes});
    while (span > 0 && add(spans_[span].sometime, {start, start + bytes})) span /= 2;
  }
  return start;
}

}  // namespace burnish::compile
