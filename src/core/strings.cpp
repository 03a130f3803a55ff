#include "core/strings.h"

#include <cstring>
#include <set>
#include <utility>

#include "core/memory.h"

namespace burnish {
namespace {

thread_local StringPool* scoped_pool = nullptr;

// A deleter, since that is the one part of a shared_ptr that all its aliases can find.
struct StringOwner {
  void operator()(void* /*elements*/) const {}

  std::shared_ptr<void> elements;
  std::shared_ptr<StringPool> pool;
};

Mutex interning;
auto& interned_strings = *new std::set<std::string, std::less<>>;

}  // namespace

const std::string* StringPool::add(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  return &texts_.emplace_front(text);
}

StringScope::StringScope() : outer_(std::exchange(scoped_pool, &pool_)) {}
StringScope::~StringScope() { scoped_pool = outer_; }

std::shared_ptr<void> allocate_strings(size_t count) {
  const std::shared_ptr<void> elements = allocate_bytes(count * sizeof(void*));
  std::memset(elements.get(), 0, count * sizeof(void*));
  return {elements.get(), StringOwner{elements, std::make_shared<StringPool>()}};
}

const std::string* kept_string(const std::shared_ptr<void>& storage, std::string_view text) {
  if (text.empty()) return nullptr;
  const StringOwner* owner = std::get_deleter<StringOwner>(storage);
  StringPool* pool = owner != nullptr ? owner->pool.get() : scoped_pool;
  return pool != nullptr ? pool->add(text) : interned_string(text);
}

const std::string* interned_string(std::string_view text) {
  const std::scoped_lock lock(interning);
  return &*interned_strings.emplace(text).first;
}

}  // namespace burnish
