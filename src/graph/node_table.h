#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "graph/node.h"

namespace burnish::ir {

/// An entry for each node, which starts as zero. A compilation walks its graph some thirty times, and in a large graph
/// std::unordered_map would miss the cache several times for each look-up, where this open addressing misses once.
template <class Entry>
class NodeTable {
 public:
  /// False if the node had an entry already.
  bool add(const Node* node) {
    const size_t before = count_;
    (*this)[node];
    return count_ > before;
  }

  /// The reference is good until another node is added.
  Entry& operator[](const Node* node) {
    if (Slot& slot = slot_for(node); slot.node == node) return slot.entry;
    if (2 * ++count_ > slots_.size()) {
      for (const Slot& old : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
        if (old.node != nullptr) slot_for(old.node) = old;
      }
    }
    return (slot_for(node) = {node}).entry;
  }

 private:
  struct Slot {
    const Node* node = nullptr;
    Entry entry{};
  };

  Slot& slot_for(const Node* node) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    size_t place = reinterpret_cast<uintptr_t>(node) * kGoldenRatio >> (64 - std::countr_zero(slots_.size()));
    while (slots_[place].node != nullptr && slots_[place].node != node) place = (place + 1) & (slots_.size() - 1);
    return slots_[place];
  }

  std::vector<Slot> slots_ = std::vector<Slot>(32);
  size_t count_ = 0;
};

}  // namespace burnish::ir
