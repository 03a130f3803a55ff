#include "backend/cpu/integer/integer_convolution.h"

#include "backend/cpu/integer/factories.h"
#include "backend/cpu/integer/shared_packing.h"

namespace burnish::cpu {
namespace {

using simd::kWidestIntegerPanel;

class DenseIntegerConvolution final : public IntegerConvolutionKernel {
 public:
  DenseIntegerConvolution(const KernelRequest& request, const ir::IntegerConvolution& op, const simd::IntegerUnit& unit)
      : IntegerConvolutionKernel(request, op, op.geometry.window, segment_of(op.geometry) % unit.step != 0),
        unit_(unit),
        in_(op.geometry.x.back() / op.geometry.groups),
        out_(channels_ / op.geometry.groups) {
    const int64_t segment = segment_of(op.geometry);
    groups_ = shared_packing<std::vector<IntegerGemm>>(
        {request.inputs[kWeights], request.inputs[kWeightZeroPoints]}, unit, fmt::format("{} {}", out_, segment), [&] {
          const FilterBytes filters(request);
          std::vector<IntegerGemm> groups;
          groups.reserve(op.geometry.groups);
          for (int64_t first = 0; first < channels_; first += out_)
            groups.emplace_back(unit, filters.columns(first, out_, segment), request.threads);
          return groups;
        });
    Layout segments = source_.taps();
    if (segment > in_) segments.shape.back() = 1;
    steps_ = groups_->front().steps_of(offsets_in(segments));
    // Threads that split the rows each read all the weights, and those that split the columns all the levels.
    const int64_t panels = ceil_div(out_, unit.panel_width());
    const bool is_even = panels % threads_ == 0 || panels >= 8 * threads_ || source_.pixels() < 4 * threads_;
    splits_columns_ = is_even && element_count(op.geometry.w) > 2 * source_.pixels() * (in_ + out_);
  }

  std::string_view implementation() const override { return unit_.name; }

  void launch(const Arguments& arguments) const override {
    const int zero_point = zero_point_in(arguments);
    const uint8_t* levels = source_.prepare(arguments, zero_point);
    const IntegerResult result = result_in(arguments);
    const simd::Range rows{0, source_.pixels()}, columns{0, out_};
    const int64_t grain = splits_columns_ ? unit_.panel_width() : 4;
    const int64_t length = (splits_columns_ ? columns : rows).size();
    backend::parallel_ranges(threads_, ceil_div(length, grain), [&](int64_t begin, int64_t end, int) {
      const simd::Range share{begin * grain, std::min(end * grain, length)};
      for (int64_t group = 0; group < std::ssize(*groups_); ++group) {
        (*groups_)[group].multiply({levels + group * in_, source_.windows(), steps_, zero_point},
                                   splits_columns_ ? rows : share, splits_columns_ ? share : columns, result,
                                   group * out_);
      }
    });
  }

 private:
  // A row of the window is one segment where its pixels lie together.
  static int64_t segment_of(const ir::ConvGeometry& geometry) {
    const bool joins = geometry.groups == 1 && geometry.window.dilations.back() == 1;
    return geometry.x.back() / geometry.groups * (joins ? geometry.window.size.back() : 1);
  }

  const simd::IntegerUnit& unit_;
  int64_t in_, out_;  // channels of one group
  std::shared_ptr<const std::vector<IntegerGemm>> groups_;
  Axes steps_;
  bool splits_columns_;
};

class DepthwiseIntegerConvolution final : public IntegerConvolutionKernel {
 public:
  DepthwiseIntegerConvolution(const KernelRequest& request, const ir::IntegerConvolution& op)
      : IntegerConvolutionKernel(request, op, op.geometry.window, op.geometry.groups % kWidestIntegerPanel != 0),
        blocks_(ceil_div(channels_, kWidestIntegerPanel)) {
    const FilterBytes bytes(request);
    const ByteMatrix filters = bytes.columns(0, channels_, 1);
    const int64_t taps = op.geometry.window.taps();
    for (Block& block : blocks_) block.weights.resize(round_up(taps, 2) * kWidestIntegerPanel);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      Block& block = blocks_[channel / kWidestIntegerPanel];
      const int64_t place = routines_.depthwise_place(channel % kWidestIntegerPanel);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int weight = filters.weight(tap, channel) - filters.zero_point(channel);
        block.weights[(tap / 2 * kWidestIntegerPanel + place) * 2 + tap % 2] = static_cast<int16_t>(weight);
        block.sums[place] += weight;
      }
    }
  }

  std::string_view implementation() const override { return "depthwise"; }

  void launch(const Arguments& arguments) const override {
    const int zero_point = zero_point_in(arguments);
    const IntegerResult result = result_in(arguments);
    const auto convolve = [&](const simd::LevelWindows& windows, simd::Range pixels) {
      alignas(kAlignment) std::array<int32_t, simd::kStripRows * kWidestIntegerPanel> sums;
      for (int64_t first = 0; first < channels_; first += kWidestIntegerPanel) {
        const Block& block = blocks_[first / kWidestIntegerPanel];
        const simd::Range channels{first, std::min(first + kWidestIntegerPanel, channels_)};
        routines_.depthwise(windows, first, channels.size(), {block.weights.data(), block.sums.data(), zero_point},
                            sums.data());
        result.write(routines_, sums.data(), kWidestIntegerPanel, pixels, channels);
      }
    };
    source_.for_each_strip(source_.prepare(arguments, zero_point), convolve);
  }

 private:
  struct Block {
    std::vector<int16_t> weights;
    std::array<int32_t, kWidestIntegerPanel> sums{};
  };

  const simd::LevelRoutines& routines_ = simd::level_routines();
  std::vector<Block> blocks_;
};

}  // namespace

KernelPtr make_integer_convolution(const KernelRequest& request) {
  using enum ir::IntegerConvolution::Position;
  if (!request.inputs[kWeights].constant || !request.inputs[kWeightZeroPoints].constant) return make_reference(request);
  const auto& op = *op_as<ir::IntegerConvolution>(request);
  if (op.geometry.groups == op.geometry.x.back() && op.geometry.groups == op.geometry.y.back())
    return std::make_unique<DepthwiseIntegerConvolution>(request, op);
  if (KernelPtr kernel = make_integer_winograd(request, op)) return kernel;
  return std::make_unique<DenseIntegerConvolution>(request, op, integer_unit());
}

}  // namespace burnish::cpu
