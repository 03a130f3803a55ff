#include <cmath>
#include <span>

#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/frozen_matrix.h"
#include "backend/cpu/product.h"
#include "backend/cpu/simd/functions.h"
#include "backend/cpu/simd/rows.h"
#include "backend/threads.h"
#include "graph/indexing.h"

namespace burnish::cpu {
namespace {

// The features' cotangent is the softmax's mean of the classes' weights, less the label's own. That mean can grow a few
// classes at a time, as in an online softmax. So each thread takes a share of the classes, and both of its products
// find their weights and their logits in its cache.
class FrozenVocabularyLossKernel final : public Kernel {
 public:
  using enum ir::FrozenVocabularyLoss::Position;

  FrozenVocabularyLossKernel(const KernelRequest& request, Bf16Unit unit)
      : op_(*op_as<ir::FrozenVocabularyLoss>(request)),
        matrix_(request, op_.format),
        is_backward_(request.inputs.size() > kCotangent),
        has_bias_(request.inputs[kBias].layout.strides[0] != 0),
        tokens_(request.inputs[kFeatures].layout.shape[0]),
        width_(op_.format.depth()),
        classes_(op_.format.outputs()),
        cotangent_step_(is_backward_ ? request.inputs[kCotangent].layout.strides[0] : 0),
        block_(round_up(std::min(tokens_, kMostTokens), simd::kMostLanes)),
        gemm_(gemm_routines_for(unit, tokens_, classes_, width_)),
        threads_(static_cast<int>(std::min<int64_t>(threads_for_product(request, tokens_ * width_ * classes_),
                                                    ceil_div(classes_, kPartClasses)))) {}

  std::string_view implementation() const override { return rounds_operands() ? "online_bf16" : "online"; }
  bool rounds_operands() const override { return gemm_.is_bf16; }

  size_t scratch_bytes() const override {
    return (threads_ * thread_floats() + block_ * (width_ + 1)) * sizeof(float) + tokens_ * sizeof(int64_t);
  }

  void launch(const Arguments& arguments) const override {
    Block block{.features = static_cast<float*>(arguments.scratch) + threads_ * thread_floats()};
    block.chosen = block.features + block_ * width_;
    auto* const counted = reinterpret_cast<int64_t*>(block.chosen + block_);
    int64_t count = 0;
    for (int64_t token = 0; token < tokens_; ++token) {
      if (arguments.in<int64_t>(kLabels)[token] != op_.ignored) counted[count++] = token;
    }
    std::fill_n(arguments.out(0), tokens_, 0.0F);
    if (is_backward_) std::fill_n(arguments.out(1), tokens_ * width_, 0.0F);
    for (int64_t blocks = ceil_div(count, block_), i = 0; i < blocks; ++i) {
      block.tokens = {counted + count * i / blocks, counted + count * (i + 1) / blocks};
      for (int64_t row = 0; row < std::ssize(block.tokens); ++row)
        std::copy_n(arguments.in(kFeatures) + block.tokens[row] * width_, width_, block.features + row * width_);
      backend::parallel_ranges(threads_, ceil_div(classes_, kPartClasses), [&](int64_t begin, int64_t end, int thread) {
        take_classes(arguments, block, {begin * kPartClasses, std::min(end * kPartClasses, classes_)},
                     share_of(arguments, thread));
      });
      backend::parallel_ranges(threads_, std::ssize(block.tokens), [&](int64_t begin, int64_t end, int thread) {
        for (int64_t row = begin; row < end; ++row)
          conclude(arguments, block, row, share_of(arguments, thread).weights);
      });
    }
  }

 private:
  static constexpr int64_t kMostTokens = 512, kPartClasses = 384, kLogitStep = kPartClasses + simd::kMostLanes;

  struct Block {
    float *features, *chosen;  // the latter is each label's logit
    std::span<const int64_t> tokens;
  };

  // One thread's memory. For each token, `totals` has the sum of its classes' powers and `means` the sum of their
  // weights times those, both over the power of `levels`.
  struct Share {
    float *gemm_scratch, *weights, *logits, *means, *levels, *totals;
  };

  int64_t weight_floats() const { return matrix_.part_floats(width_, kPartClasses); }
  int64_t thread_floats() const { return gemm_.scratch_floats + weight_floats() + block_ * (kLogitStep + width_ + 2); }

  Share share_of(const Arguments& arguments, int thread) const {
    Share share{.gemm_scratch = static_cast<float*>(arguments.scratch) + thread * thread_floats()};
    share.weights = share.gemm_scratch + gemm_.scratch_floats;
    share.logits = share.weights + weight_floats();
    share.means = share.logits + block_ * kLogitStep;
    share.levels = share.means + block_ * width_;
    share.totals = share.levels + block_;
    return share;
  }

  int64_t label_of(const Arguments& arguments, int64_t token) const {
    return ir::checked_index(arguments.in<int64_t>(kLabels)[token], classes_);
  }

  void take_classes(const Arguments& arguments, const Block& block, simd::Range classes, const Share& share) const {
    const auto rows = std::ssize(block.tokens);
    std::fill_n(share.levels, rows, -INFINITY);
    std::fill_n(share.totals, rows, 0.0F);
    if (is_backward_) std::fill_n(share.means, rows * width_, 0.0F);
    for (int64_t first = classes.begin; first < classes.end; first += kPartClasses) {
      const int64_t count = std::min(kPartClasses, classes.end - first);
      const FrozenMatrix::Part part = matrix_.widen(arguments, {0, width_}, {first, first + count}, share.weights);
      const simd::Gemm to_logits{.m = rows,
                                 .n = count,
                                 .depth = width_,
                                 .a_rows = {width_},
                                 .c_rows = {kLogitStep},
                                 .b_step = part.depth_step,
                                 .b_column = part.output_step};
      const float* bias = has_bias_ ? arguments.in(kBias) + first : nullptr;
      gemm_.multiply(to_logits, {block.features, part.data, share.logits, {.bias = bias}}, {0, rows}, {0, count},
                     share.gemm_scratch);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t label = label_of(arguments, block.tokens[row]) - first;
        if (label >= 0 && label < count) block.chosen[row] = share.logits[row * kLogitStep + label];
        exponentiate(share, row, count);
      }
      if (!is_backward_) continue;
      const simd::Gemm to_means{.m = rows,
                                .n = width_,
                                .depth = count,
                                .a_rows = {kLogitStep},
                                .c_rows = {width_},
                                .b_step = part.output_step,
                                .b_column = part.depth_step};
      gemm_.multiply(to_means, {share.logits, part.data, share.means, {.addend = share.means}}, {0, rows}, {0, width_},
                     share.gemm_scratch);
    }
  }

  // Turns a row of logits into their powers over that of its level, which it first raises if need be.
  void exponentiate(const Share& share, int64_t row, int64_t count) const {
    float* x = share.logits + row * kLogitStep;
    if (std::all_of(x, x + count, [](float logit) { return logit == -INFINITY; })) {
      std::fill_n(x, count, 0.0F);
      return;
    }
    constexpr float kOne = 1, kZero = 0;
    const auto [highest, sum] = rows_.exponentiate(x, {&kOne, 0}, {&kZero, 0}, count);
    float& level = share.levels[row];
    if (highest > level) {
      const float fall = std::exp(level - highest);
      share.totals[row] *= fall;
      if (is_backward_) rows_.scale(share.means + row * width_, fall, width_);
      level = highest;
    }
    const float factor = std::exp(highest - level);
    share.totals[row] += sum * factor;
    if (is_backward_) rows_.scale(x, factor, count);
  }

  void conclude(const Arguments& arguments, const Block& block, int64_t row, float* scratch) const {
    const int64_t token = block.tokens[row];
    float level = -INFINITY, total = 0;
    for (int thread = 0; thread < threads_; ++thread) level = std::max(level, share_of(arguments, thread).levels[row]);
    for (int thread = 0; thread < threads_; ++thread) {
      const Share share = share_of(arguments, thread);
      total += share.totals[row] * std::exp(share.levels[row] - level);
    }
    arguments.out(0)[token] = level - block.chosen[row] + std::log(total);
    if (!is_backward_) return;
    float* dx = arguments.out(1) + token * width_;
    for (int thread = 0; thread < threads_; ++thread) {
      const Share share = share_of(arguments, thread);
      const float factor = std::exp(share.levels[row] - level) / total;
      for (int64_t k = 0; k < width_; ++k) dx[k] += factor * share.means[row * width_ + k];
    }
    const int64_t label = label_of(arguments, token);
    const FrozenMatrix::Part own = matrix_.widen(arguments, {0, width_}, {label, label + 1}, scratch);
    const float cotangent = arguments.in(kCotangent)[token * cotangent_step_];
    for (int64_t k = 0; k < width_; ++k) dx[k] = (dx[k] - own.data[k * own.depth_step]) * cotangent;
  }

  ir::FrozenVocabularyLoss op_;
  FrozenMatrix matrix_;
  bool is_backward_;
  bool has_bias_;  // one that is the same for all classes changes no softmax
  int64_t tokens_, width_, classes_, cotangent_step_, block_;
  const simd::GemmRoutines& gemm_;
  const simd::RowRoutines& rows_ = simd::row_routines();
  int threads_;
};

}  // namespace

KernelPtr make_frozen_vocabulary_loss(const KernelRequest& request, Bf16Unit unit) {
  using enum ir::FrozenVocabularyLoss::Position;
  const Layout& bias = request.inputs[kBias].layout;
  if (!FrozenMatrix::is_readable(request, op_as<ir::FrozenVocabularyLoss>(request)->format) ||
      !request.inputs[kFeatures].layout.is_dense() || !request.inputs[kLabels].layout.is_dense() ||
      !(bias.is_dense() || bias.is_uniform()))
    return nullptr;
  return std::make_unique<FrozenVocabularyLossKernel>(request, unit);
}

}  // namespace burnish::cpu
