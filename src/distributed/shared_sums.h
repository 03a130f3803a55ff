#pragma once

#include "distributed/group.h"

namespace burnish::distributed {

/// The bytes of the block that each replica needs for these buckets.
size_t shared_block_bytes(const Buckets& buckets);

/// Sums for replicas that can all reach each other's zeroed blocks. Each adds its share of a bucket straight from the
/// others' memory, and writes the sum back to all. `require_alive` throws if a replica that is waited for has gone.
std::unique_ptr<Sums> make_shared_sums(Buckets buckets, int rank, std::vector<std::shared_ptr<void>> blocks,
                                       std::function<void(int rank)> require_alive);

/// A zeroed block for each process of the group, which all have mapped. Empty unless all are on one machine, and its
/// shared memory has room.
std::vector<std::shared_ptr<void>> map_shared_blocks(Group& group, size_t bytes);

}  // namespace burnish::distributed
