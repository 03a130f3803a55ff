#include "backend/threads.h"

#include <exception>
#include <mutex>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace burnish::backend {
namespace {

#ifdef __SSE__
constexpr uint32_t kFlushBits = 0x8040;  // flush to zero, and denormals are zero
uint32_t float_mode() { return _mm_getcsr() & kFlushBits; }
void set_float_mode(uint32_t mode) {
  if (mode != float_mode()) _mm_setcsr((_mm_getcsr() & ~kFlushBits) | mode);
}
#else
constexpr uint32_t kFlushBits = 0;
uint32_t float_mode() { return 0; }
void set_float_mode(uint32_t) {}
#endif

}  // namespace

void run_parts(int parts, void (*body)(const void*, int), const void* context) {
  const uint32_t mode = float_mode();
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_part = parts;
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    const uint32_t own_mode = float_mode();
    set_float_mode(mode);
    try {
      body(context, part);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
    set_float_mode(own_mode);
  }
  if (failure) std::rethrow_exception(failure);
}

FlushDenormals::FlushDenormals() : outer_mode_(float_mode()) { set_float_mode(kFlushBits); }
FlushDenormals::~FlushDenormals() { set_float_mode(outer_mode_); }

}  // namespace burnish::backend
