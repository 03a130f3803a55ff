#include "ops/kv_cache.h"

#include "backend/cpu/product.h"
#include "backend/cpu/simd/cache_products.h"
#include "backend/threads.h"
#include "core/errors.h"

namespace burnish::cpu {
namespace {

struct CacheShape {
  explicit CacheShape(const Shape& shape) : heads(shape[0]), capacity(shape[1]), width(shape[2]) {}
  int64_t heads, capacity, width;
};

class WriteToCacheKernel final : public Kernel {
 public:
  explicit WriteToCacheKernel(const KernelRequest& request)
      : cache_(request.outputs[0].shape),
        count_(request.inputs[1].layout.shape[1]),
        bytes_(request.outputs[0].bytes()),
        copy_(Layout::dense(request.outputs[0].shape).sliced({0, 0, 0}, {1, 1, 1}, request.inputs[1].layout.shape),
              request.inputs[1].layout, sizeof(float)) {}

  std::string_view implementation() const override { return "in_place"; }
  bool may_overwrite(size_t, size_t input) const override { return input == 0; }

  void launch(const Arguments& arguments) const override {
    const int64_t start = *arguments.in<int64_t>(2);
    if (start < 0 || start + count_ > cache_.capacity) fail("{} rows from {} lie outside the cache", count_, start);
    if (arguments.outputs[0] != arguments.inputs[0]) std::memcpy(arguments.outputs[0], arguments.inputs[0], bytes_);
    copy_(arguments.out() + start * cache_.width, arguments.inputs[1]);
  }

 private:
  CacheShape cache_;
  int64_t count_;
  size_t bytes_;
  StridedCopy copy_;
};

// The usual product, with a side that is only known when it runs.
class TimesCacheKernel final : public Kernel {
 public:
  explicit TimesCacheKernel(const KernelRequest& request)
      : cache_(request.inputs[1].layout.shape),
        transposed_(op_as<ir::TimesCache>(request)->transposed),
        rows_(request.outputs[0].shape[1]),
        threads_(request.threads) {}

  std::string_view implementation() const override { return is_bound_by_reading() ? "streaming" : "gemm"; }
  size_t scratch_bytes() const override { return threads_ * routines_.scratch_floats * sizeof(float); }

  void launch(const Arguments& arguments) const override {
    constexpr int64_t kWorthAThread = 8192;  // floats of the cache
    const int64_t length = std::clamp<int64_t>(*arguments.in<int64_t>(2), 1, cache_.capacity);
    const int64_t depth = transposed_ ? cache_.width : cache_.capacity;
    const int64_t columns = transposed_ ? cache_.capacity : cache_.width;
    const simd::Gemm gemm{.m = rows_,
                          .n = transposed_ ? length : cache_.width,
                          .depth = transposed_ ? cache_.width : length,
                          .a_rows = {depth},
                          .c_rows = {columns},
                          .b_step = transposed_ ? 1 : cache_.width,
                          .b_column = transposed_ ? cache_.width : 1};
    const int64_t unit = routines_.panel_width;
    const int64_t units = ceil_div(gemm.n, unit);
    const auto threads = std::clamp<int64_t>(cache_.heads * length * cache_.width / kWorthAThread, 1, threads_);
    backend::parallel_ranges(threads, cache_.heads * units, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t head = begin / units; head * units < end; ++head) {
        const simd::Range share{std::max<int64_t>(begin - head * units, 0) * unit,
                                std::min((end - head * units) * unit, gemm.n)};
        float* y = arguments.out() + head * rows_ * columns;
        const simd::GemmOperands operands{
            arguments.in(0) + head * rows_ * depth, arguments.in(1) + head * cache_.capacity * cache_.width, y, {}};
        if (is_bound_by_reading()) {
          (transposed_ ? streaming_.times_keys : streaming_.times_values)(gemm, operands, share);
        } else {
          routines_.multiply(gemm, operands, {0, rows_}, share,
                             static_cast<float*>(arguments.scratch) + thread * routines_.scratch_floats);
        }
        for (int64_t row = 0; row < rows_ && share.end == gemm.n; ++row)
          std::fill(y + row * columns + gemm.n, y + (row + 1) * columns, 0.0F);
      }
    });
  }

 private:
  bool is_bound_by_reading() const { return rows_ <= simd::kTileRows; }

  CacheShape cache_;
  bool transposed_;
  int64_t rows_;
  int threads_;
  const simd::GemmRoutines& routines_ = simd::gemm_routines();
  const simd::CacheRoutines& streaming_ = simd::cache_routines();
};

}  // namespace

KernelPtr make_write_to_cache(const KernelRequest& request) {
  return request.inputs[0].layout.is_dense() ? std::make_unique<WriteToCacheKernel>(request) : nullptr;
}

KernelPtr make_times_cache(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<TimesCacheKernel>(request) : nullptr;
}

}  // namespace burnish::cpu
