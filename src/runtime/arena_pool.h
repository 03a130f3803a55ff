#pragma once

#include <list>
#include <memory>
#include <thread>

#include "backend/backend.h"
#include "core/locks.h"

namespace burnish::runtime {

/// Lends each run an arena. There are only as many as ever ran at once, whatever the number of plans.
class ArenaPool {
  struct Arena {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
    std::thread::id last_user;
    bool is_lent = false;
  };

 public:
  explicit ArenaPool(const backend::Backend& backend) : backend_(backend) {}

  /// The back end's pool. It is freed with the last function that uses it.
  static std::shared_ptr<ArenaPool> of(const backend::Backend& backend);

  class Loan {
   public:
    Loan(ArenaPool& pool, size_t bytes);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    void* data() const { return arena_->memory.get(); }

   private:
    ArenaPool& pool_;
    Arena* arena_ = nullptr;
  };

 private:
  const backend::Backend& backend_;
  Mutex mutex_;
  std::list<Arena> arenas_;
};

}  // namespace burnish::runtime
