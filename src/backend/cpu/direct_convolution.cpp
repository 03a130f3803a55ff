#include <fmt/format.h>

#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/convolution.h"
#include "backend/cpu/packed_weights.h"
#include "backend/cpu/tap_reach.h"
#include "backend/threads.h"
#include "core/memory.h"

// Any convolution as matrix products over a zero-padded copy of its source, through tables of offsets. Where
// much of that would be padding, each tap is a product of its own, over the pixels that it reaches.
namespace burnish::cpu {
namespace {

// Each entry of `table` plus each of `offsets`, in row-major order.
void extend(Axes& table, const Axes& offsets) {
  Axes longer;
  longer.reserve(table.size() * offsets.size());
  for (const int64_t outer : table) {
    for (const int64_t inner : offsets) longer.push_back(outer + inner);
  }
  table = std::move(longer);
}

Axes spaced(int64_t count, int64_t stride, int64_t first = 0) {
  Axes offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = first + i * stride;
  return offsets;
}

// One choice for all of a convolution's products, from the sides that they have between them.
const simd::GemmRoutines& routines_for(const ir::Convolution& op, Bf16Unit unit) {
  const ir::ConvGeometry& geometry = op.geometry;
  const int64_t pixels = element_count(geometry.y) / geometry.y.back();
  const int64_t taps = element_count(geometry.window.size);
  const int64_t in = geometry.x.back() / geometry.groups;
  const int64_t out = geometry.y.back() / geometry.groups;
  return op.direction == Direction::ToInput ? gemm_routines_for(unit, pixels, in, taps * out)
                                            : gemm_routines_for(unit, pixels, out, taps * in);
}

class DirectConvolution final : public ProductKernel {
 public:
  DirectConvolution(const KernelRequest& request, const ir::Convolution& op, Bf16Unit unit)
      : ProductKernel(request),
        routines_(routines_for(op, unit)),
        geometry_(op.geometry),
        window_(geometry_.window),
        in_(geometry_.x.back() / geometry_.groups),
        out_(geometry_.y.back() / geometry_.groups),
        threads_(threads_for_convolution(request, geometry_)) {
    if (is_worth_splitting()) {
      plan_by_taps(op.direction);
    } else if (op.direction == Direction::ToInput) {
      plan_to_input();
    } else {
      pad(geometry_.x, window_.pad_before, window_.pad_after);
      op.direction == Direction::Forward ? plan_forward() : plan_to_weights();
    }
    if (has_constant_filters(request, op)) pack_filters(request.inputs[1], op);
  }

  std::string_view implementation() const override { return rounds_operands() ? "direct_bf16" : "direct"; }
  bool rounds_operands() const override { return routines_.is_bf16; }
  size_t scratch_bytes() const override { return padded_bytes_ + products_[0].scratch_bytes(); }

  void launch(const Arguments& arguments) const override {
    auto* scratch = static_cast<std::byte*>(arguments.scratch);
    simd::GemmOperands operands{arguments.in(0), packed_ ? packed_.get() : arguments.in(1), arguments.out(),
                                finish_for(arguments), packed_ != nullptr};
    if (!paddings_.empty()) {
      backend::parallel(threads_, [&](int thread) {
        constexpr float kZero = 0;
        for (const StridedCopy& copy : paddings_) {
          copy(scratch, &copy == &paddings_.back() ? operands.a : &kZero,
               backend::share_begin(copy.parts(), threads_, thread),
               backend::share_begin(copy.parts(), threads_, thread + 1));
        }
      });
      operands.a = static_cast<const float*>(arguments.scratch);
    }
    const simd::Finish finish = operands.finish;
    for (const BatchedGemm& product : products_) {
      if (accumulates_)
        operands.finish = finish.for_part(operands.c, &product == &products_.front(), &product == &products_.back());
      product.run(operands, scratch + padded_bytes_);
      if (packed_) operands.b += product.packed_floats();
    }
  }

 private:
  void pad(const Shape& shape, const Axes& before, const Axes& after) {
    Shape padded = shape;
    for (int64_t axis = 0; axis < window_.rank(); ++axis) padded[axis + 1] += before[axis] + after[axis];
    source_ = Layout::dense(padded);
    if (padded == shape) return;
    padded_bytes_ = round_up(element_count(padded) * int64_t{sizeof(float)}, kAlignment);
    Layout inner = source_;
    for (int64_t axis = 1; axis <= window_.rank(); ++axis) {
      for (const auto& [start, length] :
           {std::pair{int64_t{0}, before[axis - 1]}, {before[axis - 1] + shape[axis], after[axis - 1]}}) {
        Layout border = inner;
        border.offset += start * border.strides[axis];
        border.shape[axis] = length;
        if (length > 0) paddings_.emplace_back(border, Layout().broadcast(border.shape), sizeof(float));
      }
      inner.offset += before[axis - 1] * inner.strides[axis];
      inner.shape[axis] = shape[axis];
    }
    paddings_.emplace_back(inner, Layout::dense(shape), sizeof(float));
  }

  // Where each window begins in the source, over the first `axes` spatial axes.
  Axes windows(int64_t axes) const {
    Axes table = spaced(geometry_.y[0], source_.strides[0]);
    for (int64_t axis = 0; axis < axes; ++axis) {
      extend(table, spaced(geometry_.y[axis + 1], window_.strides[axis] * source_.strides[axis + 1]));
    }
    return table;
  }

  Axes taps(int64_t axes) const {
    Axes table{0};
    for (int64_t axis = 0; axis < axes; ++axis) {
      extend(table, spaced(window_.size[axis], window_.dilations[axis] * source_.strides[axis + 1]));
    }
    return table;
  }

  void add_product(const simd::Gemm& gemm, BatchedGemm::Tables tables, int64_t a_group, int64_t c_group) {
    const auto groups = [&](int64_t stride) { return Layout{{geometry_.groups}, {stride}}; };
    products_.emplace_back(routines_, gemm, std::move(tables),
                           BatchedGemm::Batch{groups(a_group), groups(out_), groups(c_group), groups(c_group)},
                           threads_);
  }

  // Rows are output pixels. A row of the window is one segment where its pixels lie together.
  void plan_forward() {
    const bool joins = geometry_.groups == 1 && window_.dilations.back() == 1;
    BatchedGemm::Tables tables{windows(window_.rank()), taps(window_.rank() - (joins ? 1 : 0))};
    const int64_t depth = in_ * (joins ? window_.size.back() : 1);
    const int64_t channels = geometry_.y.back();
    const simd::Gemm gemm{.m = std::ssize(tables.a_rows),
                          .n = out_,
                          .segments = std::ssize(tables.a_segments),
                          .depth = depth,
                          .b_segments = {depth * channels},
                          .c_rows = {channels},
                          .b_step = channels};
    add_product(gemm, std::move(tables), in_, out_);
  }

  // Rows are taps and input channels, and the sum runs over the output's pixels.
  void plan_to_weights() {
    const int64_t last = window_.rank() - 1;
    BatchedGemm::Tables tables{taps(window_.rank()), windows(last)};
    extend(tables.a_rows, spaced(in_, 1));
    const int64_t width = geometry_.y[last + 1];
    const int64_t channels = geometry_.y.back();
    const simd::Gemm gemm{.m = std::ssize(tables.a_rows),
                          .n = out_,
                          .segments = std::ssize(tables.a_segments),
                          .depth = width,
                          .b_segments = {width * channels},
                          .c_rows = {channels},
                          .a_step = window_.strides[last] * geometry_.x.back(),
                          .b_step = channels};
    add_product(gemm, std::move(tables), in_, out_);
  }

  // Input pixels that are equal modulo the strides meet the same taps, so each such phase is one product.
  void plan_to_input() {
    const int64_t rank = window_.rank();
    Axes before(rank);
    Axes after(rank);
    phases_.resize(rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t stride = window_.strides[axis];
      const int64_t length = geometry_.x[axis + 1];
      before[axis] = std::max<int64_t>(window_.extent(axis) - 1 - window_.pad_before[axis], 0) / stride;
      after[axis] = std::max<int64_t>((length - 1 + window_.pad_before[axis]) / stride + 1 - geometry_.y[axis + 1], 0);
      phases_[axis] = std::min(stride, length);
    }
    pad(geometry_.y, before, after);
    const Axes phase_strides = Layout::dense(phases_).strides;
    const Axes x_strides = Layout::dense(geometry_.x).strides;
    const Axes w_strides = Layout::dense(geometry_.w).strides;
    for (int64_t number = 0; number < element_count(phases_); ++number) {
      BatchedGemm::Tables tables{
          spaced(geometry_.x[0], source_.strides[0]), {0}, {0}, spaced(geometry_.x[0], x_strides[0])};
      for (int64_t axis = 0; axis < rank; ++axis) {
        const int64_t stride = window_.strides[axis];
        const int64_t phase = number / phase_strides[axis] % phases_[axis];
        const int64_t count = ceil_div(geometry_.x[axis + 1] - phase, stride);
        extend(tables.a_rows, spaced(count, source_.strides[axis + 1]));
        extend(tables.c_rows, spaced(count, stride * x_strides[axis + 1], phase * x_strides[axis + 1]));
        Axes sources;
        Axes filters;
        for (int64_t tap = window_.size[axis] - 1; tap >= 0; --tap) {
          const int64_t shift = phase + window_.pad_before[axis] - tap * window_.dilations[axis];
          if (shift % stride != 0) continue;
          sources.push_back((shift / stride + before[axis]) * source_.strides[axis + 1]);
          filters.push_back(tap * w_strides[axis]);
        }
        extend(tables.a_segments, sources);
        extend(tables.b_segments, filters);
      }
      const simd::Gemm gemm{.m = std::ssize(tables.a_rows),
                            .n = in_,
                            .segments = std::ssize(tables.a_segments),
                            .depth = out_,
                            .b_step = 1,
                            .b_column = geometry_.y.back()};
      add_product(gemm, std::move(tables), out_, in_);
    }
  }

  // Each tap must have a sum that is long enough to pay for its pass over the result.
  bool is_worth_splitting() const {
    constexpr int64_t kFewestChannels = 64;
    constexpr double kMostInside = 0.85;
    const int64_t pairs = element_count(geometry_.y, 1, window_.rank() + 1) * window_.taps();
    return std::min(in_, out_) >= kFewestChannels &&
           static_cast<double>(pairs_inside(geometry_)) <= kMostInside * static_cast<double>(pairs);
  }

  void plan_by_taps(Direction direction) {
    const bool reversed = direction == Direction::ToInput;
    const Shape& target = reversed ? geometry_.x : geometry_.y;
    const auto add_empty_sum = [&] {
      const int64_t width = reversed ? in_ : out_;
      add_product({.m = element_count(target) / target.back(),
                   .n = width,
                   .segments = 0,
                   .depth = 1,
                   .c_rows = {target.back()}},
                  {}, 0, width);
    };
    // The first of these brings the bias and the addend to every pixel, and the last the bounds.
    accumulates_ = direction != Direction::ToWeights;
    if (accumulates_) add_empty_sum();
    for (int64_t tap = 0; tap < window_.taps(); ++tap) plan_tap(direction, tap);
    if (accumulates_) add_empty_sum();
  }

  void plan_tap(Direction direction, int64_t tap) {
    const Axes x_strides = Layout::dense(geometry_.x).strides;
    const Axes y_strides = Layout::dense(geometry_.y).strides;
    const Axes tap_strides = Layout::dense(window_.size).strides;
    Axes xs = spaced(geometry_.x[0], x_strides[0]);
    Axes ys = spaced(geometry_.y[0], y_strides[0]);
    int64_t width = 0;
    for (int64_t axis = 0; axis < window_.rank(); ++axis) {
      const TapReach reach(geometry_, axis, tap / tap_strides[axis] % window_.size[axis]);
      // Towards the weights, a row of pixels is one segment of the sum.
      const bool joins = direction == Direction::ToWeights && axis == window_.rank() - 1;
      const int64_t count = joins ? std::min<int64_t>(reach.count, 1) : reach.count;
      extend(xs, spaced(count, window_.strides[axis] * x_strides[axis + 1], reach.first_x * x_strides[axis + 1]));
      extend(ys, spaced(count, y_strides[axis + 1], reach.first_y * y_strides[axis + 1]));
      width = reach.count;
    }
    const int64_t count = std::ssize(xs);
    const int64_t channels = geometry_.y.back();
    const int64_t filter = tap * in_ * channels;
    if (direction == Direction::ToWeights) {
      add_product({.m = in_,
                   .n = out_,
                   .segments = count,
                   .depth = std::max<int64_t>(width, 1),
                   .a_rows = {1},
                   .a_step = window_.strides.back() * geometry_.x.back(),
                   .b_step = channels},
                  {{}, std::move(xs), std::move(ys), spaced(in_, channels, filter)}, in_, out_);
      return;
    }
    if (count == 0) return;
    packed_taps_.push_back(tap);
    if (direction == Direction::Forward) {
      add_product({.m = count, .n = out_, .depth = in_, .b_step = channels},
                  {std::move(xs), {}, {filter}, std::move(ys)}, in_, out_);
    } else {
      add_product({.m = count, .n = in_, .depth = out_, .b_step = 1, .b_column = channels},
                  {std::move(ys), {}, {filter}, std::move(xs)}, out_, in_);
    }
  }

  void pack_filters(const OperandSpec& filters, const ir::Convolution& op) {
    int64_t floats = 0;
    for (const BatchedGemm& product : products_) floats += product.packed_floats();
    // Towards the input, which taps are packed depends on the window and on the phases that the input has.
    const std::string format =
        fmt::format("{} {} {} {} {}", op.name(), packed_format(routines_), geometry_.groups,
                    op.direction == Direction::ToInput ? window_.text() + to_string(phases_) : "",
                    accumulates_ ? to_string(packed_taps_) : "");
    packed_ = packed_dense_weights(filters, format, floats, [&](const float* dense, float* packed) {
      for (const BatchedGemm& product : products_) {
        product.pack(dense, packed);
        packed += product.packed_floats();
      }
    });
  }

  const simd::GemmRoutines& routines_;
  ir::ConvGeometry geometry_;
  const ir::Window& window_;
  int64_t in_, out_;  // channels of one group
  int threads_;
  Shape phases_;
  Layout source_;
  std::vector<StridedCopy> paddings_;  // zeros for each border, and then the source
  int64_t padded_bytes_ = 0;
  std::vector<BatchedGemm> products_;
  bool accumulates_ = false;  // the products add to one another
  Axes packed_taps_;
  PackedWeights packed_;
};

}  // namespace

KernelPtr make_direct_convolution(const KernelRequest& request, const ir::Convolution& op, Bf16Unit unit) {
  return std::make_unique<DirectConvolution>(request, op, unit);
}

}  // namespace burnish::cpu
