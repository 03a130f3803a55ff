#include "runtime/arena_pool.h"

#include "core/weak_cache.h"

namespace burnish::runtime {
namespace {

auto& arena_pools = *new WeakCache<ArenaPool>;

}  // namespace

std::shared_ptr<ArenaPool> ArenaPool::of(const backend::Backend& backend) {
  return arena_pools.add(std::to_string(reinterpret_cast<uintptr_t>(&backend)), std::make_shared<ArenaPool>(backend));
}

ArenaPool::Loan::Loan(ArenaPool& pool, size_t bytes) : pool_(pool) {
  const auto self = std::this_thread::get_id();
  const std::scoped_lock lock(pool.mutex_);
  // The arena that this thread had last is still in its cache.
  for (Arena& arena : pool.arenas_) {
    if (!arena.is_lent && (arena_ == nullptr || arena.last_user == self)) arena_ = &arena;
  }
  if (arena_ == nullptr) arena_ = &pool.arenas_.emplace_back();
  if (arena_->bytes < bytes) {
    *arena_ = {};  // frees the old block before the new one is taken
    *arena_ = {pool.backend_.allocate(bytes), bytes};
  }
  arena_->last_user = self;
  arena_->is_lent = true;
}

ArenaPool::Loan::~Loan() {
  const std::scoped_lock lock(pool_.mutex_);
  arena_->is_lent = false;
}

}  // namespace burnish::runtime
