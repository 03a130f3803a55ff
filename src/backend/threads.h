#pragma once

#include <algorithm>
#include <cstdint>

namespace burnish::backend {

/// Runs body(context, part) for each part, on up to that many threads, with the caller's floating-point mode.
/// If parts throw, the first of them is thrown again here.
void run_parts(int parts, void (*body)(const void*, int), const void* context);

template <class Body>
void parallel(int parts, const Body& body) {
  if (parts == 1) return body(0);
  run_parts(parts, [](const void* context, int part) { (*static_cast<const Body*>(context))(part); }, &body);
}

/// Where part `part` of `count` items begins when they are shared out evenly.
inline int64_t share_begin(int64_t count, int parts, int part) { return count * part / parts; }

/// Calls body(begin, end, part) on even shares of [0, count). The shares depend on nothing but the arguments, so
/// results do not depend on timing.
template <class Body>
void parallel_ranges(int threads, int64_t count, const Body& body) {
  const int parts = static_cast<int>(std::clamp<int64_t>(count, 1, threads));
  parallel(parts, [&](int part) { body(share_begin(count, parts, part), share_begin(count, parts, part + 1), part); });
}

/// While it lives, this thread and the parts that it starts treat denormal numbers as zero.
/// Optimizer moments decay into that range, where some processors are a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  uint32_t outer_mode_;
};

}  // namespace burnish::backend
