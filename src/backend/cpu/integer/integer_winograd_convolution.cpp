#include "backend/cpu/integer/integer_convolution.h"
#include "backend/cpu/integer/shared_packing.h"
#include "backend/cpu/simd/short_products.h"

namespace burnish::cpu {
namespace {

using simd::kMostIntegerTiles;
using simd::kWinogradPlaces;

constexpr int64_t kTileSide = 4, kFilterSide = 3;

// Filters in the form that the routines multiply by. It is empty if they are too large for its sums to be exact.
struct TransformedFilters {
  std::shared_ptr<void> panels;
  std::vector<int32_t> sums;  // of each output channel's weights

  TransformedFilters(const ByteMatrix& filters, int64_t width, int threads) : sums(round_up(filters.columns, width)) {
    // The transform makes a weight up to 144 times as large.
    constexpr int kLargestWeight = INT16_MAX / 144, kLargestSum = (1 << 25) / UINT8_MAX - 1;
    for (int64_t j = 0; j < filters.columns; ++j) {
      int positive = 0, largest = 0, sum = 0;
      for (int64_t k = 0, zero_point = filters.zero_point(j); k < std::ssize(filters.rows); ++k) {
        const auto weight = static_cast<int>(filters.weight(k, j) - zero_point);
        sum += weight;
        positive += std::max(weight, 0);
        largest = std::max(largest, std::abs(weight));
      }
      if (largest > kLargestWeight || std::max(positive, positive - sum) > kLargestSum) return;
      sums[j] = sum;
    }
    const int64_t channels = filters.segment, place_size = round_up(channels, width) * width;
    const int64_t panel_size = kWinogradPlaces * place_size;
    panels = allocate_bytes(ceil_div(filters.columns, width) * panel_size * sizeof(int16_t));
    backend::parallel_ranges(threads, ceil_div(filters.columns, width), [&](int64_t begin, int64_t end, int) {
      auto* const all = static_cast<int16_t*>(panels.get());
      std::fill(all + begin * panel_size, all + end * panel_size, 0);
      // A line of the cache for each place is filled at a time, as they all fall into one of its sets.
      std::vector<int16_t> lines(kWinogradPlaces * 2 * width);
      for (int64_t panel = begin; panel < end; ++panel) {
        for (int64_t pair = 0; pair < channels; pair += 2) {
          std::ranges::fill(lines, 0);
          for (int64_t i = 0; i < 2 * std::min(width, filters.columns - panel * width); ++i) {
            if (pair + i % 2 < channels) transform(filters, pair + i % 2, panel * width + i / 2, &lines[i], 2 * width);
          }
          for (int64_t place = 0; place < kWinogradPlaces; ++place) {
            std::copy_n(&lines[place * 2 * width], 2 * width,
                        all + panel * panel_size + place * place_size + pair * width);
          }
        }
      }
    });
  }

 private:
  // 24 G times three weights, but for a factor of four in the last row.
  static std::array<int, 6> spread(int a, int b, int c) {
    return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
  }

  static void transform(const ByteMatrix& filters, int64_t channel, int64_t output, int16_t* to, int64_t step) {
    const int zero_point = filters.zero_point(output);
    const auto at = [&](int64_t y, int64_t x) {
      return filters.weight((y * kFilterSide + x) * filters.segment + channel, output) - zero_point;
    };
    std::array<std::array<int, 6>, kFilterSide> columns;
    for (int64_t x = 0; x < kFilterSide; ++x) columns[x] = spread(at(0, x), at(1, x), at(2, x));
    for (size_t y = 0; y < columns[0].size(); ++y) {
      for (const int weight : spread(columns[0][y], columns[1][y], columns[2][y])) {
        *to = static_cast<int16_t>(weight);
        to += step;
      }
    }
  }
};

// It has a position for each tile of the output.
ir::Window window_of_tiles(const ir::ConvGeometry& geometry) {
  ir::Window window = geometry.window;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    window.size[axis] = kTileSide + kFilterSide - 1;
    window.strides[axis] = kTileSide;
    window.pad_after[axis] += round_up(geometry.y[axis + 1], kTileSide) - geometry.y[axis + 1];
  }
  return window;
}

class IntegerWinogradConvolution final : public IntegerConvolutionKernel {
 public:
  IntegerWinogradConvolution(const KernelRequest& request, const ir::IntegerConvolution& op,
                             const simd::ShortRoutines& routines, std::shared_ptr<const TransformedFilters> filters)
      : IntegerConvolutionKernel(request, op, window_of_tiles(op.geometry), op.geometry.x.back() % routines.width != 0),
        routines_(routines),
        filters_(std::move(filters)),
        height_(op.geometry.y[1]),
        width_(op.geometry.y[2]),
        depth_(round_up(op.geometry.x.back(), routines.width)),
        panels_(ceil_div(channels_, routines.width)),
        // Threads that split the channels each transform all the levels.
        splits_channels_(source_.pixels() < kMostIntegerTiles * threads_ && panels_ >= 2 * threads_) {}

  std::string_view implementation() const override { return "winograd"; }
  size_t scratch_bytes() const override { return thread_offset(threads_); }

  void launch(const Arguments& arguments) const override {
    const int zero_point = zero_point_in(arguments);
    const uint8_t* levels = source_.prepare(arguments, zero_point);
    const IntegerResult result = result_in(arguments);
    const int64_t length = splits_channels_ ? panels_ : source_.pixels();
    backend::parallel_ranges(threads_, length, [&](int64_t begin, int64_t end, int thread) {
      const simd::Range tiles = splits_channels_ ? simd::Range{0, source_.pixels()} : simd::Range{begin, end};
      const simd::Range panels = splits_channels_ ? simd::Range{begin, end} : simd::Range{0, panels_};
      auto* const products = reinterpret_cast<int32_t*>(static_cast<char*>(arguments.scratch) + thread_offset(thread));
      int32_t* const sums = products + kWinogradPlaces * place_size();
      auto* const transformed = reinterpret_cast<int16_t*>(sums + kTileSide * kTileSide * place_size());
      const int64_t most = round_up(ceil_div(tiles.size(), ceil_div(tiles.size(), kMostIntegerTiles)), 2);
      source_.for_each_strip(levels, tiles, most, [&](const simd::LevelWindows& windows, simd::Range strip) {
        routines_.transform_levels(windows, depth_, transformed);
        for (int64_t first = panels.begin * routines_.width; first < panels.end * routines_.width;
             first += routines_.width) {
          std::array<int32_t, simd::kWidestIntegerPanel> start;
          for (int64_t j = 0; j < routines_.width; ++j) start[j] = -zero_point * filters_->sums[first + j];
          const int16_t* panel = static_cast<const int16_t*>(filters_->panels.get()) + first * kWinogradPlaces * depth_;
          routines_.multiply_places(transformed, strip.size(), depth_, panel, products);
          routines_.transform_products(products, strip.size(), start.data(), sums);
          write(result, sums, strip, {first, std::min(first + routines_.width, channels_)});
        }
      });
    });
  }

 private:
  int64_t place_size() const { return kMostIntegerTiles * routines_.width; }

  size_t thread_offset(int thread) const {
    const size_t bytes = (kWinogradPlaces + kTileSide * kTileSide) * place_size() * sizeof(int32_t) +
                         kWinogradPlaces * kMostIntegerTiles * depth_ * sizeof(int16_t);
    return IntegerConvolutionKernel::scratch_bytes() + thread * bytes;
  }

  // Neighbouring tiles give runs of pixels.
  void write(const IntegerResult& result, const int32_t* sums, simd::Range tiles, simd::Range channels) const {
    const int64_t across = ceil_div(width_, kTileSide), down = ceil_div(height_, kTileSide);
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t band = tile / across, column = tile % across, count = std::min(across - column, tiles.end - tile);
      const int64_t top = band % down * kTileSide, left = column * kTileSide;
      for (int64_t y = 0; y < std::min(kTileSide, height_ - top); ++y) {
        const int64_t pixel = (band / down * height_ + top + y) * width_ + left;
        result.write(level_routines_, sums + (y * tiles.size() + tile - tiles.begin) * kTileSide * routines_.width,
                     routines_.width, {pixel, pixel + std::min(count * kTileSide, width_ - left)}, channels);
      }
      tile += count;
    }
  }

  const simd::ShortRoutines& routines_;
  const simd::LevelRoutines& level_routines_ = simd::level_routines();
  std::shared_ptr<const TransformedFilters> filters_;
  int64_t height_, width_, depth_, panels_;
  bool splits_channels_;
};

}  // namespace

KernelPtr make_integer_winograd(const KernelRequest& request, const ir::IntegerConvolution& op) {
  using enum ir::IntegerConvolution::Position;
  // Transformed filters take eight times the memory, and must serve enough pixels to be worth reading. The batch has no
  // say, so that all plans hold one form.
  constexpr int64_t kFewestChannels = 16, kMostFilters = 256 * 256, kShortestSide = 11;
  const ir::ConvGeometry& geometry = op.geometry;
  const simd::ShortRoutines* routines = simd::short_routines();
  const int64_t in = geometry.x.back(), out = geometry.y.back();
  if (routines == nullptr || geometry.groups != 1 || geometry.window.size != Shape{kFilterSide, kFilterSide} ||
      geometry.window.strides != Axes{1, 1} || geometry.window.dilations != Axes{1, 1} ||
      std::min(in, out) < kFewestChannels || in * out > kMostFilters ||
      std::min(geometry.y[1], geometry.y[2]) < kShortestSide)
    return nullptr;
  auto filters = shared_packing<TransformedFilters>(
      {request.inputs[kWeights], request.inputs[kWeightZeroPoints]}, integer_unit(), "",
      [&] { return TransformedFilters(FilterBytes(request).columns(0, out, in), routines->width, request.threads); });
  if (!filters->panels) return nullptr;
  return std::make_unique<IntegerWinogradConvolution>(request, op, *routines, std::move(filters));
}

}  // namespace burnish::cpu
