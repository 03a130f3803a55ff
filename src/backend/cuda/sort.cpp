#include <bit>

#include "backend/cuda/kernels.h"

// A bitonic sort. Comparisons within a tile are made in shared memory, and each wider one is a launch.
namespace burnish::cuda {
namespace {

constexpr int kTile = 2048;

constexpr const char* kTileBody = R"(  __shared__ u64 tile[kTile];
  const u32 start = blockIdx.x * kTile, t = threadIdx.x;
  for (u32 k = t; k < kTile; k += kTile / 2) {
    const u32 position = start + k;
    if (!kMakesKeys) {
      tile[k] = keys[position];
    } else {
      const i64 index = position < (u32)count ? checked_index(indices[position], length, fault, site) : -1;
      tile[k] = index < 0 ? ~0ull : (u64)index << 32 | position;
    }
  }
  for (u64 run = kMakesKeys ? 2 : last_run; run <= last_run; run *= 2) {
    for (u32 gap = (u32)smaller(run, (u64)kTile) / 2; gap > 0; gap /= 2) {
      __syncthreads();
      const u32 low = 2 * t - (t & (gap - 1));
      const u64 a = tile[low], b = tile[low + gap];
      if ((a > b) == (((start + low) & run) == 0)) {
        tile[low] = b;
        tile[low + gap] = a;
      }
    }
  }
  __syncthreads();
  for (u32 k = t; k < kTile; k += kTile / 2) keys[start + k] = tile[k];)";

constexpr const char* kWideBody = R"(  const u32 low = 2 * (u32)i - (i & (gap - 1));
  const u64 a = keys[low], b = keys[low + gap];
  if ((a > b) != ((low & run) == 0)) return;
  keys[low] = b;
  keys[low + gap] = a;)";

}  // namespace

Place sort_by_index(Program& program, const Place& indices, int64_t count, int64_t length) {
  const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(count, kTile)));
  const Place keys = program.scratch(padded * sizeof(uint64_t));
  for (int64_t run = kTile; run <= padded; run *= 2) {
    for (int64_t gap = run / 2; gap >= kTile; gap /= 2) {
      Code wide("sort");
      wide.writes("keys", "u64", keys);
      wide.number("gap", gap);
      wide.bits("run", run);
      program.add(wide.for_each(padded / 2, kWideBody));
    }
    Code code("sort");
    code.fixed("kTile", kTile);
    code.fixed("kMakesKeys", run == kTile);
    code.reads("indices", "i64", indices);
    code.writes("keys", "u64", keys);
    code.number("count", count);
    code.number("length", length);
    code.bits("last_run", run);
    program.checks_indices(code, length);
    program.add(code.for_blocks(padded / kTile, kTile / 2, kTileBody));
  }
  return keys;
}

}  // namespace burnish::cuda
