#include "backend/cpu/integer/factories.h"
#include "backend/cpu/integer/padded_levels.h"
#include "backend/threads.h"
#include "core/memory.h"
#include "graph/op_kinds.h"
#include "ops/levels.h"

// The kernels on levels that have no weights.
namespace burnish::cpu {
namespace {

class LevelMapKernel : public Kernel {
 public:
  std::string_view implementation() const final { return "highway"; }

 protected:
  explicit LevelMapKernel(const KernelRequest& request)
      : size_(request.inputs[0].type().size()), threads_(threads_for(request, size_ / 2)) {}

  /// Calls body(begin, count) on shares of whole cache lines.
  template <class Body>
  void for_each_share(const Body& body) const {
    constexpr int64_t kLine = kAlignment;
    backend::parallel_ranges(threads_, ceil_div(size_, kLine), [&](int64_t begin, int64_t end, int) {
      body(begin * kLine, std::min(end * kLine, size_) - begin * kLine);
    });
  }

  const simd::LevelRoutines& routines_ = simd::level_routines();
  int64_t size_;
  int threads_;
};

class QuantizeKernel final : public LevelMapKernel {
 public:
  explicit QuantizeKernel(const KernelRequest& request)
      : LevelMapKernel(request), op_(*op_as<ir::QuantizeToLevels>(request)) {}

  void launch(const Arguments& arguments) const override {
    const simd::LevelRounding rounding{static_cast<int32_t>(*arguments.in(2)), op_.low, op_.high};
    for_each_share([&](int64_t begin, int64_t count) {
      routines_.quantize(arguments.in(0) + begin, count, *arguments.in(1), rounding, arguments.out<uint8_t>() + begin);
    });
  }

 private:
  ir::QuantizeToLevels op_;
};

class LookUpKernel final : public LevelMapKernel {
 public:
  explicit LookUpKernel(const KernelRequest& request) : LevelMapKernel(request) {}
  bool may_overwrite(size_t, size_t input) const override { return input == 0; }

  void launch(const Arguments& arguments) const override {
    for_each_share([&](int64_t begin, int64_t count) {
      routines_.look_up(arguments.in<uint8_t>(1), arguments.in<uint8_t>(0) + begin, count,
                        arguments.out<uint8_t>() + begin);
    });
  }
};

// An operand may be broadcast, as a channel's gate is over its pixels.
class CombineKernel final : public LevelMapKernel {
 public:
  CombineKernel(const KernelRequest& request, std::vector<Layout> merged)
      : LevelMapKernel(request),
        op_(*op_as<ir::CombineLevels>(request)),
        planes_(std::move(merged)),
        length_(planes_[0].shape.back()) {
    // Rows are evenly spaced within a plane.
    for (Layout& layout : planes_) {
      layout.shape.insert(layout.shape.begin(), 1);
      layout.strides.insert(layout.strides.begin(), 0);
      plane_ = layout.shape.end()[-2] * length_;
      row_steps_.push_back(layout.strides.end()[-2]);
      layout.shape.resize(layout.shape.size() - 2);
      layout.strides.resize(layout.shape.size());
    }
  }

  bool may_overwrite(size_t, size_t) const override { return true; }
  bool rounds_operands() const override { return true; }

  void launch(const Arguments& arguments) const override {
    const simd::LevelRounding rounding{op_.range.zero_point, op_.range.low, op_.range.high};
    for_each_share([&](int64_t at, int64_t count) {
      // A part of a row, or whole rows of one plane.
      for (const int64_t end = at + count; at < end;) {
        const int64_t plane = at / plane_, left = std::min((plane + 1) * plane_, end) - at;
        const int64_t row = at % plane_ / length_, column = at % length_, taken = std::min(length_ - column, left);
        const int64_t rows = taken == length_ ? left / length_ : 1;
        const auto operand = [&](size_t i, const ir::CombineLevels::Grid& grid) {
          const uint8_t* levels = arguments.in<uint8_t>(i) + planes_[i].locate(plane) + row * row_steps_[i] + column;
          return simd::ScaledLevels{levels, row_steps_[i], grid.scale, grid.zero_point};
        };
        routines_.combine(op_.multiplies, operand(0, op_.first), operand(1, op_.second), rows, taken, rounding,
                          arguments.out<uint8_t>() + at);
        at += rows * taken;
      }
    });
  }

 private:
  ir::CombineLevels op_;
  std::vector<Layout> planes_;  // where each operand's planes begin
  int64_t length_, plane_;
  Axes row_steps_;
};

class SumLevelsKernel final : public LevelMapKernel {
 public:
  explicit SumLevelsKernel(const KernelRequest& request)
      : LevelMapKernel(request),
        shape_(request.inputs[0].layout.shape),
        zero_point_(op_as<ir::SumLevels>(request)->zero_point) {}

  void launch(const Arguments& arguments) const override {
    constexpr int64_t kColumns = kAlignment;
    const int64_t rows = shape_[1], columns = shape_[2], parts = ceil_div(columns, kColumns);
    backend::parallel_ranges(threads_, shape_[0] * parts, [&](int64_t begin, int64_t end, int) {
      for (int64_t part = begin; part < end; ++part) {
        const int64_t outer = part / parts, column = part % parts * kColumns;
        routines_.sum_rows(arguments.in<uint8_t>(0) + outer * rows * columns + column, rows, columns,
                           std::min(kColumns, columns - column), zero_point_,
                           arguments.out() + outer * columns + column);
      }
    });
  }

 private:
  Shape shape_;
  int zero_point_;
};

class MaxPoolLevelsKernel final : public Kernel {
 public:
  explicit MaxPoolLevelsKernel(const KernelRequest& request)
      : channels_(request.outputs[0].shape.back()),
        source_(request.inputs[0].layout, op_as<ir::MaxPoolLevels>(request)->window, channels_ % kAlignment != 0,
                threads_for(request, request.outputs[0].size())) {}

  std::string_view implementation() const override { return "highway"; }
  size_t scratch_bytes() const override { return source_.scratch_bytes(); }

  void launch(const Arguments& arguments) const override {
    source_.for_each_strip(source_.prepare(arguments, 0), [&](const simd::LevelWindows& windows, simd::Range pixels) {
      routines_.max_pool(windows, channels_, arguments.out<uint8_t>() + pixels.begin * channels_);
    });
  }

 private:
  const simd::LevelRoutines& routines_ = simd::level_routines();
  int64_t channels_;
  PaddedLevels source_;
};

template <class T>
KernelPtr make_if_dense(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<T>(request) : nullptr;
}

KernelPtr make_max_pool_levels(const KernelRequest& request) { return std::make_unique<MaxPoolLevelsKernel>(request); }

KernelPtr make_combine(const KernelRequest& request) {
  std::vector<Layout> merged{request.inputs[0].layout, request.inputs[1].layout};
  coalesce(merged);
  const auto has_rows = [](const Layout& layout) { return layout.strides.back() == 1 || layout.shape.back() == 1; };
  return std::ranges::all_of(merged, has_rows) ? std::make_unique<CombineKernel>(request, std::move(merged)) : nullptr;
}

}  // namespace

KernelFactory integer_factory_for(const ir::Op& op) {
  using ir::is_one_of;
  if (is_one_of<ir::IntegerConvolution>(op)) return make_integer_convolution;
  if (is_one_of<ir::MaxPoolLevels>(op)) return make_max_pool_levels;
  if (is_one_of<ir::QuantizeToLevels>(op)) return make_if_dense<QuantizeKernel>;
  if (is_one_of<ir::LookUpLevels>(op)) return make_if_dense<LookUpKernel>;
  if (is_one_of<ir::SumLevels>(op)) return make_if_dense<SumLevelsKernel>;
  return is_one_of<ir::CombineLevels>(op) ? make_combine : nullptr;
}

}  // namespace burnish::cpu
