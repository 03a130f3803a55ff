#include "runtime/arena_pool.h"

#include <map>

namespace burnish::runtime {

std::shared_ptr<ArenaPool> ArenaPool::of(const backend::Backend& backend) {
  static std::mutex mutex;
  static std::map<const backend::Backend*, std::weak_ptr<ArenaPool>> pools;
  const std::scoped_lock lock(mutex);
  auto pool = pools[&backend].lock();
  if (!pool) pools[&backend] = pool = std::make_shared<ArenaPool>(backend);
  return pool;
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
