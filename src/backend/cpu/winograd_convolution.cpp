#include <fmt/format.h>

#include <numeric>

#include "backend/cpu/convolution.h"
#include "backend/cpu/packed_weights.h"
#include "backend/cpu/simd/winograd.h"
#include "backend/cpu/tap_reach.h"
#include "backend/threads.h"

// 3x3 convolutions with unit strides, as 36 products of [tiles, in] by [in, out].
//
// Both sides grow under the transform, so only the smaller is kept whole. With more tiles than output channels,
// threads take blocks of tiles past the shared filters; otherwise blocks of output channels past the shared tiles.
namespace burnish::cpu {
namespace {

using simd::kWinogradPoints;
using simd::Planes;
using simd::Range;

// An odd number of cache lines, so that the 36 planes fall in different cache sets.
int64_t plane_stride(int64_t floats) { return round_up(floats, 32) + 16; }

simd::Tiling tiling_of(const Shape& target, const ir::Window& window) {
  return {{target[1], window.dilations[0]}, {target[2], window.dilations[1]}};
}

// Hands out consecutive parts of the scratch, or only adds up their sizes.
class Carver {
 public:
  explicit Carver(void* memory = nullptr) : memory_(static_cast<float*>(memory)) {}

  float* take(int64_t floats) {
    used_ += floats;
    return memory_ != nullptr ? memory_ + used_ - floats : nullptr;
  }
  Planes planes(int64_t floats) { return {take(kWinogradPoints * plane_stride(floats)), plane_stride(floats)}; }
  size_t bytes() const { return used_ * sizeof(float); }

 private:
  float* memory_;
  int64_t used_ = 0;
};

class Winograd : public ProductKernel {
 public:
  std::string_view implementation() const final { return "winograd"; }

  size_t scratch_bytes() const final {
    Carver carver;
    carve(carver, threads_ - 1);
    return carver.bytes();
  }

 protected:
  // One thread's view of the scratch: the three tensors under the transform, room to pack a product's operands,
  // and a spare pixel.
  struct Space {
    Planes inputs, filters, outputs;
    float *packing, *spare;
  };

  virtual Space carve(Carver& carver, int thread) const = 0;

  Space space_of(const Arguments& arguments, int thread) const {
    Carver carver(arguments.scratch);
    return carve(carver, thread);
  }

  Winograd(const KernelRequest& request, const ir::Convolution& op)
      : ProductKernel(request),
        threads_(threads_for_convolution(request, op.geometry)),
        tiling_(tiling_of(op.direction == Direction::ToInput ? op.geometry.x : op.geometry.y, op.geometry.window)) {
    const ir::Window& window = op.geometry.window;
    const bool reversed = op.direction == Direction::ToInput;
    const Shape& source = reversed ? op.geometry.y : op.geometry.x;
    const Shape& target = reversed ? op.geometry.x : op.geometry.y;
    const auto padding = [&](int64_t axis) {
      return reversed ? window.extent(axis) - 1 - window.pad_before[axis] : window.pad_before[axis];
    };
    source_ = {source[1], source[2], source[3], padding(0), padding(1)};
    target_ = {target[1], target[2], target[3]};
    in_ = source_.channels;
    out_ = target_.channels;
    tiles_ = target[0] * tiling_.image_tiles();
    zeros_.resize(std::max(in_, out_));
    streams_tiles_ = tiles_ > out_;
    constexpr int64_t kBlockTiles = 8 * simd::kTileRows;
    constexpr int64_t kBlockChannels = 64;
    block_tiles_ = streams_tiles_
                       ? std::min(op.direction == Direction::ToWeights ? 2 * kBlockTiles : kBlockTiles, tiles_)
                       : tiles_;
    block_channels_ = streams_tiles_ ? out_ : kBlockChannels;
  }

  // Calls body(tiles, channels, thread) for each block.
  template <class Body>
  void for_each_block(const Body& body) const {
    const int64_t unit = streams_tiles_ ? simd::kTileRows : std::max<int64_t>(gemm_.panel_width, 16);
    const int64_t length = streams_tiles_ ? tiles_ : out_;
    const int64_t block = streams_tiles_ ? block_tiles_ : block_channels_;
    backend::parallel_ranges(threads_, ceil_div(length, unit), [&](int64_t begin, int64_t end, int thread) {
      end = std::min(end * unit, length);
      for (begin *= unit; begin < end; begin += block) {
        const Range part{begin, std::min(begin + block, end)};
        body(streams_tiles_ ? part : Range{0, tiles_}, streams_tiles_ ? Range{0, out_} : part, thread);
      }
    });
  }

  simd::TileBlock block_of(const simd::TiledImages& images, Range tiles, Range channels, const Space& space) const {
    return {tiling_, images, tiles, channels, streams_tiles_ ? tiles.begin : 0, zeros_.data(), space.spare};
  }

  void transform_tiles(const float* x, Range tiles, const Space& space) const {
    transforms_.transform_input(block_of(source_, tiles, {0, in_}, space), x, space.inputs);
  }

  void transform_all_tiles(const Arguments& arguments) const {
    backend::parallel_ranges(threads_, tiles_, [&](int64_t begin, int64_t end, int thread) {
      transform_tiles(arguments.in(0), {begin, end}, space_of(arguments, thread));
    });
  }

  const simd::WinogradRoutines& transforms_ = simd::winograd_routines();
  const simd::GemmRoutines& gemm_ = simd::gemm_routines();
  int threads_;
  simd::Tiling tiling_;
  simd::TiledImages source_{}, target_{};
  int64_t in_, out_, tiles_, block_tiles_, block_channels_;
  bool streams_tiles_;
  std::vector<float> zeros_;
};

// Forward, and towards the input, which is the same with the filters flipped and transposed.
class WinogradApply final : public Winograd {
 public:
  WinogradApply(const KernelRequest& request, const ir::Convolution& op)
      : Winograd(request, op), reversed_(op.direction == Direction::ToInput) {
    if (!has_constant_filters(request, op)) return;
    const int64_t stride = plane_stride(filter_floats(out_));
    packed_ = packed_dense_weights(request.inputs[1], fmt::format("winograd {} {}", op.name(), gemm_.panel_width),
                                   kWinogradPoints * stride, [&](const float* w, float* packed) {
                                     std::vector<float> panels(threads_ * 9 * filter_floats(1));
                                     transform_all_filters(w, {packed, stride}, [&](int thread) {
                                       return panels.data() + thread * 9 * filter_floats(1);
                                     });
                                   });
  }

  void launch(const Arguments& arguments) const override {
    if (!streams_tiles_) {
      transform_all_tiles(arguments);
    } else if (!packed_) {
      transform_all_filters(arguments.in(1), space_of(arguments, 0).filters,
                            [&](int thread) { return space_of(arguments, thread).packing; });
    }
    const simd::Finish finish = finish_for(arguments);
    for_each_block([&](Range tiles, Range channels, int thread) {
      const Space space = space_of(arguments, thread);
      if (streams_tiles_) {
        transform_tiles(arguments.in(0), tiles, space);
      } else if (!packed_) {
        transform_filters(arguments.in(1), channels, space.filters, space.packing);
      }
      const simd::PointCounts counts = tiling_.points_in(tiles);
      for (int64_t point = 0; point < kWinogradPoints; ++point) {
        const simd::Gemm gemm{
            .m = counts[point], .n = channels.size(), .depth = in_, .a_rows = {in_}, .c_rows = {channels.size()}};
        const float* filters = packed_
                                   ? packed_.get() + point * plane_stride(filter_floats(out_)) + channels.begin * in_
                                   : space.filters[point];
        gemm_.multiply(gemm, {space.inputs[point], filters, space.outputs[point], {}, true}, {0, gemm.m}, {0, gemm.n},
                       space.packing);
      }
      transforms_.transform_output(block_of(target_, tiles, channels, space), space.outputs, finish, arguments.out());
    });
  }

 private:
  int64_t filter_floats(int64_t channels) const { return round_up(channels, gemm_.panel_width) * in_; }

  Space carve(Carver& carver, int thread) const override {
    Space space{};
    for (int t = 0; t <= thread; ++t) {
      if (t == 0 || streams_tiles_) space.inputs = carver.planes(block_tiles_ * in_);
      if (!packed_ && (t == 0 || !streams_tiles_)) space.filters = carver.planes(filter_floats(block_channels_));
      space.outputs = carver.planes(block_tiles_ * block_channels_);
      space.packing = carver.take(9 * filter_floats(1));
      space.spare = carver.take(std::ssize(zeros_));
    }
    return space;
  }

  // Packs a panel's nine taps, and transforms them in that form.
  void transform_filters(const float* w, Range channels, Planes to, float* panel) const {
    const int64_t tap = in_ * out_;
    const simd::Gemm taps{.segments = 9,
                          .depth = in_,
                          .b_segments = {reversed_ ? -tap : tap},
                          .b_step = reversed_ ? 1 : out_,
                          .b_column = reversed_ ? in_ : 1};
    const int64_t floats = filter_floats(1);
    for (int64_t first = channels.begin; first < channels.end; first += gemm_.panel_width, to.data += floats) {
      gemm_.pack(taps, reversed_ ? w + 8 * tap : w, {first, std::min(first + gemm_.panel_width, channels.end)}, panel);
      transforms_.transform_filters({panel, floats}, floats, to);
    }
  }

  void transform_all_filters(const float* w, Planes to, const std::function<float*(int)>& panel_of) const {
    const int64_t width = gemm_.panel_width;
    backend::parallel_ranges(threads_, ceil_div(out_, width), [&](int64_t begin, int64_t end, int thread) {
      transform_filters(w, {begin * width, std::min(end * width, out_)}, {to.data + begin * width * in_, to.stride},
                        panel_of(thread));
    });
  }

  bool reversed_;
  PackedWeights packed_;
};

// Here the outputs are cotangents, and the filters are the sums that become the gradient.
class WinogradToWeights final : public Winograd {
 public:
  WinogradToWeights(const KernelRequest& request, const ir::Convolution& op) : Winograd(request, op) {}

  void launch(const Arguments& arguments) const override {
    const float* addend = finish_for(arguments).addend;
    const auto gather = [&](Planes sums, Range rows, Range channels, const float* onto) {
      const int64_t at = rows.begin * out_ + channels.begin;
      transforms_.gather_filters({sums.data + rows.begin * channels.size(), sums.stride}, rows.size(), channels.size(),
                                 out_, onto != nullptr ? onto + at : nullptr, {arguments.out() + at, in_ * out_});
    };
    if (!streams_tiles_) transform_all_tiles(arguments);
    std::vector<char> has_sums(threads_);
    for_each_block([&](Range tiles, Range channels, int thread) {
      const Space space = space_of(arguments, thread);
      if (streams_tiles_) transform_tiles(arguments.in(0), tiles, space);
      transforms_.transform_cotangent(block_of(target_, tiles, channels, space), arguments.in(1), space.outputs);
      const int64_t n = channels.size();
      const simd::PointCounts counts = tiling_.points_in(tiles);
      for (int64_t point = 0; point < kWinogradPoints; ++point) {
        // A point that no tile has is a sum of no segments.
        const simd::Gemm gemm{.m = in_,
                              .n = n,
                              .segments = counts[point] > 0 ? 1 : 0,
                              .depth = std::max<int64_t>(counts[point], 1),
                              .a_rows = {1},
                              .c_rows = {n},
                              .a_step = in_,
                              .b_step = n};
        const simd::Finish finish{.addend = has_sums[thread] != 0 ? space.filters[point] : nullptr};
        gemm_.multiply(gemm, {space.inputs[point], space.outputs[point], space.filters[point], finish}, {0, in_},
                       {0, n}, space.packing);
      }
      if (streams_tiles_) {
        has_sums[thread] = 1;
      } else {
        gather(space.filters, {0, in_}, channels, addend);
      }
    });
    if (!streams_tiles_) return;
    backend::parallel_ranges(threads_, in_, [&](int64_t begin, int64_t end, int) {
      for (int thread = 0; thread < threads_ && has_sums[thread] != 0; ++thread) {
        gather(space_of(arguments, thread).filters, {begin, end}, {0, out_}, thread == 0 ? addend : arguments.out());
      }
    });
  }

 private:
  Space carve(Carver& carver, int thread) const override {
    Space space{};
    for (int t = 0; t <= thread; ++t) {
      if (t == 0 || streams_tiles_) space.inputs = carver.planes(block_tiles_ * in_);
      space.outputs = carver.planes(block_tiles_ * block_channels_);
      space.filters = carver.planes(in_ * block_channels_);
      space.packing = carver.take(simd::kGemmScratch);
      space.spare = carver.take(std::ssize(zeros_));
    }
    return space;
  }
};

}  // namespace

KernelPtr make_winograd_convolution(const KernelRequest& request, const ir::Convolution& op) {
  // With fewer tiles, transforming or reading the larger filters costs more than the saved multiplications.
  constexpr int64_t kFewestTiles = 12;
  const ir::ConvGeometry& geometry = op.geometry;
  const ir::Window& window = geometry.window;
  if (window.size != Shape{3, 3} || window.strides != Axes{1, 1} || geometry.groups != 1 ||
      geometry.x.back() % 16 != 0 || geometry.y.back() % 16 != 0) {
    return nullptr;
  }
  // The transforms take back a part of what is saved.
  constexpr double kMostMultiplications = 0.6;
  const simd::Tiling tiling = tiling_of(geometry.y, window);
  const simd::PointCounts points = tiling.points_in({0, tiling.image_tiles()});
  if (geometry.y[0] * tiling.image_tiles() < kFewestTiles ||
      std::reduce(points.begin(), points.end(), 0.0) >
          kMostMultiplications * static_cast<double>(pairs_inside(geometry)))
    return nullptr;
  if (op.direction == Direction::ToWeights) return std::make_unique<WinogradToWeights>(request, op);
  return std::make_unique<WinogradApply>(request, op);
}

}  // namespace burnish::cpu
