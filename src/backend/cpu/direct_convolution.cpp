#include <fmt/format.h>

#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/convolution.h"
#include "backend/cpu/packed_weights.h"
#include "backend/threads.h"
#include "core/memory.h"
#include "graph/views.h"

// Any convolution as matrix products over a zero-padded copy of its source, through tables of offsets.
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
    if (op.direction == Direction::ToInput) {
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
    if (padding_) {
      backend::parallel_ranges(threads_, padded_bytes_,
                               [&](int64_t begin, int64_t end, int) { std::memset(scratch + begin, 0, end - begin); });
      backend::parallel_ranges(threads_, padding_->parts(),
                               [&](int64_t begin, int64_t end, int) { (*padding_)(scratch, operands.a, begin, end); });
      operands.a = static_cast<const float*>(arguments.scratch);
    }
    for (const BatchedGemm& product : products_) {
      product.run(operands, scratch + padded_bytes_);
      if (packed_) operands.b += product.packed_floats();
    }
  }

 private:
  void pad(const Shape& shape, const Axes& before, const Axes& after) {
    Shape padded = shape;
    ir::Region region = ir::Region::whole(shape);
    for (int64_t axis = 0; axis < window_.rank(); ++axis) {
      region.starts[axis + 1] = before[axis];
      padded[axis + 1] += before[axis] + after[axis];
    }
    source_ = Layout::dense(padded);
    if (padded == shape) return;
    padded_bytes_ = round_up(element_count(padded) * int64_t{sizeof(float)}, kAlignment);
    padding_.emplace(region.in(source_), Layout::dense(shape), sizeof(float));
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

  void pack_filters(const OperandSpec& filters, const ir::Convolution& op) {
    int64_t floats = 0;
    for (const BatchedGemm& product : products_) floats += product.packed_floats();
    // Towards the input, which taps are packed depends on the window and on the phases that the input has.
    const std::string format =
        fmt::format("{} {} {} {}", op.name(), packed_format(routines_), geometry_.groups,
                    op.direction == Direction::ToInput ? window_.text() + to_string(phases_) : "");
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
  std::optional<StridedCopy> padding_;
  int64_t padded_bytes_ = 0;
  std::vector<BatchedGemm> products_;
  PackedWeights packed_;
};

}  // namespace

KernelPtr make_direct_convolution(const KernelRequest& request, const ir::Convolution& op, Bf16Unit unit) {
  return std::make_unique<DirectConvolution>(request, op, unit);
}

}  // namespace burnish::cpu
