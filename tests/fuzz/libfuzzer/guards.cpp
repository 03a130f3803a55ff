// The linker sends the library's calls of mmap and getrlimit here.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void* __real_mmap(void* address, size_t size, int protection, int flags, int descriptor, off_t offset);
int __real_getrlimit(int resource, rlimit* limit);
void __asan_poison_memory_region(const volatile void* start, size_t size);

// A read past the end of a mapped file would go unseen within its last page.
void* __wrap_mmap(void* address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  void* start = __real_mmap(address, size, protection, flags, descriptor, offset);
  if (start != MAP_FAILED && descriptor >= 0)
    __asan_poison_memory_region(static_cast<char*>(start) + size, -size % getpagesize());
  return start;
}

// No memory seems to be available, so every block that is large enough to be checked is refused.
int __wrap_getrlimit(int resource, rlimit* limit) {
  if (resource != RLIMIT_AS) return __real_getrlimit(resource, limit);
  *limit = {};
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier)
