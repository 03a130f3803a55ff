#include <fmt/format.h>

#include <cstring>

#include "backend/cpu/convolution.h"
#include "backend/cpu/depthwise_rows.h"
#include "backend/cpu/packed_weights.h"
#include "backend/threads.h"

namespace burnish::cpu {
namespace {

class DepthwiseConvolution final : public ProductKernel {
 public:
  DepthwiseConvolution(const KernelRequest& request, const ir::Convolution& op)
      : ProductKernel(request),
        rows_(op, routines_),
        direction_(op.direction),
        row_count_(op.geometry.x[0] * std::ssize(rows_.lines)),
        channels_(op.geometry.x.back()),
        width_(rows_.columns.group_width),
        taps_(op.geometry.window.taps()),
        packed_floats_(ceil_div(channels_, routines_.lanes) * rows_.columns.vector_weights),
        pointers_(round_up(taps_ * simd::kDepthwisePointers, 16)),
        threads_(threads_for_convolution(request, op.geometry)) {
    if (!has_constant_filters(request, op)) return;
    filters_ = packed_dense_weights(request.inputs[1], fmt::format("vectors{} {}", routines_.lanes, op.name()),
                                    packed_floats_, [&](const float* dense, float* packed) { pack(dense, packed); });
  }

  std::string_view implementation() const override { return width_ == 1 ? "depthwise" : "grouped"; }
  size_t scratch_bytes() const override {
    return threads_ * pointers_ * sizeof(float*) + (filters_ ? 0 : packed_floats_ * sizeof(float));
  }

  void launch(const Arguments& arguments) const override {
    const simd::Finish finish = finish_for(arguments);
    auto* packed = reinterpret_cast<float*>(static_cast<const float**>(arguments.scratch) + threads_ * pointers_);
    if (direction_ == Direction::ToWeights) return sum_to_weights(arguments, finish.addend, packed);
    if (!filters_) pack(arguments.in(1), packed);
    const float* w = filters_ ? filters_.get() : packed;
    backend::parallel_ranges(threads_, row_count_, [&](int64_t begin, int64_t end, int thread) {
      for_each_row(arguments, {begin, end}, {0, channels_}, thread, [&](const simd::DepthwiseRow& row, int64_t at) {
        routines_.apply(row, w, finish.from(at, 0), arguments.out() + at);
      });
    });
  }

 private:
  // Calls body(row, its offset in the target).
  template <class Body>
  void for_each_row(const Arguments& arguments, simd::Range rows, simd::Range channels, int thread,
                    const Body& body) const {
    const int64_t height = std::ssize(rows_.lines);
    const int64_t even = channels.end - channels.size() % routines_.lanes;
    const float** pointers = static_cast<const float**>(arguments.scratch) + thread * pointers_;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* source = arguments.in(0) + row / height * rows_.source_image;
      const auto part = [&](const simd::DepthwiseColumns& columns, simd::Range range) {
        if (range.size() > 0)
          body({columns, range, rows_.lines[row % height], source, pointers}, row * rows_.target_row);
      };
      part(rows_.columns, {channels.begin, even});
      part(rows_.ragged_columns, {even, channels.end});
    }
  }

  // Calls body(offset in w, packed offset, count) for each vector of the filters.
  template <class Body>
  void for_each_vector(simd::Range channels, const Body& body) const {
    const int64_t lanes = routines_.lanes;
    for (int64_t channel = channels.begin; channel < channels.end; channel += lanes) {
      const int64_t count = std::min(lanes, channels.end - channel);
      for (int64_t row = 0; row < taps_ * width_; ++row)
        body(row * channels_ + channel, channel * taps_ * width_ + row * lanes, count);
    }
  }

  void pack(const float* w, float* packed) const {
    const int64_t lanes = routines_.lanes;
    if (direction_ == Direction::ToInput && width_ > 1) {
      // Each group's inputs and outputs change places.
      for (int64_t channel = 0; channel < channels_; ++channel) {
        const float* from = w + channel % width_ * channels_ + channel / width_ * width_;
        float* to = packed + channel / lanes * rows_.columns.vector_weights + channel % lanes;
        for (int64_t tap = 0; tap < taps_; ++tap, from += width_ * channels_) {
          for (int64_t member = 0; member < width_; ++member, to += lanes) *to = from[member];
        }
      }
      return;
    }
    for_each_vector({0, channels_}, [&](int64_t dense, int64_t at, int64_t count) {
      // A copy of a known size is one instruction.
      for (int64_t i = 0; count == lanes && i < lanes; i += 4) std::memcpy(packed + at + i, w + dense + i, 16);
      for (int64_t i = 0; count < lanes && i < lanes; ++i) packed[at + i] = i < count ? w[dense + i] : 0;
    });
  }

  // Threads split the channels, so none needs sums of its own.
  void sum_to_weights(const Arguments& arguments, const float* addend, float* sums) const {
    constexpr int64_t kLine = 16;
    backend::parallel_ranges(threads_, ceil_div(channels_, kLine), [&](int64_t begin, int64_t end, int thread) {
      const simd::Range channels{begin * kLine, std::min(end * kLine, channels_)};
      std::fill_n(sums + channels.begin * taps_ * width_, round_up(channels.size(), routines_.lanes) * taps_ * width_,
                  0.0F);
      for_each_row(arguments, {0, row_count_}, channels, thread, [&](const simd::DepthwiseRow& row, int64_t at) {
        routines_.add_to_weights(row, arguments.in(1) + at, sums);
      });
      float* dw = arguments.out();
      for_each_vector(channels, [&](int64_t dense, int64_t at, int64_t count) {
        for (int64_t i = 0; i < count; ++i) dw[dense + i] = sums[at + i] + (addend != nullptr ? addend[dense + i] : 0);
      });
    });
  }

  const simd::DepthwiseRoutines& routines_ = simd::depthwise_routines();
  DepthwiseRows rows_;
  Direction direction_;
  int64_t row_count_, channels_, width_, taps_, packed_floats_, pointers_;
  int threads_;
  PackedWeights filters_;
};

}  // namespace

KernelPtr make_depthwise_convolution(const KernelRequest& request, const ir::Convolution& op) {
  const ir::ConvGeometry& geometry = op.geometry;
  const int64_t channels = geometry.x.back();
  const int64_t width = channels / geometry.groups;
  const int64_t lanes = simd::depthwise_routines().lanes;
  // Wider groups fill the tiles of a matrix product.
  constexpr int64_t kWidestGroup = 16;
  const bool is_narrow = geometry.groups > 1 && width <= kWidestGroup && channels % lanes == 0 &&
                         (lanes % width == 0 || width % lanes == 0);
  if (channels != geometry.y.back() || (width > 1 && !is_narrow)) return nullptr;
  return std::make_unique<DepthwiseConvolution>(request, op);
}

}  // namespace burnish::cpu
