#include "ops/vocabulary_loss.h"

#include <cmath>
#include <span>

#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/product.h"
#include "backend/cpu/simd/functions.h"
#include "backend/cpu/simd/rows.h"
#include "backend/threads.h"
#include "graph/indexing.h"

namespace burnish::cpu {
namespace {

// Takes the tokens that count, a block at a time. Each block reads all the weights, so it should not be small.
class VocabularyLossKernel final : public Kernel {
 public:
  using enum ir::VocabularyLoss::Position;

  VocabularyLossKernel(const KernelRequest& request, Bf16Unit unit)
      : op_(*op_as<ir::VocabularyLoss>(request)),
        is_backward_(request.inputs.size() > kCotangent),
        tokens_(request.inputs[kFeatures].layout.shape[0]),
        width_(request.inputs[kWeights].layout.shape[0]),
        classes_(request.inputs[kWeights].layout.shape[1]),
        weight_steps_(request.inputs[kWeights].layout.strides),
        has_bias_(request.inputs[kBias].layout.strides[0] != 0),
        cotangent_step_(is_backward_ ? request.inputs[kCotangent].layout.strides[0] : 0),
        // The extra cache line keeps a column of logits out of a single cache set.
        logit_step_(round_up(classes_, simd::kMostLanes) + simd::kMostLanes),
        block_(std::min(tokens_, std::max(kFewestRows, kMostLogits / classes_))),
        gemm_(gemm_routines_for(unit, block_, classes_, width_)),
        threads_(threads_for_product(request, tokens_ * width_ * classes_)) {}

  std::string_view implementation() const override { return rounds_operands() ? "blocked_bf16" : "blocked"; }
  bool rounds_operands() const override { return gemm_.is_bf16; }

  size_t scratch_bytes() const override {
    return (threads_ * gemm_.scratch_floats + block_ * (logit_step_ + width_) + classes_ + 1) * sizeof(float) +
           (2 * tokens_ + 1) * sizeof(int64_t);
  }

  void launch(const Arguments& arguments) const override {
    Block block{.gemm_scratch = static_cast<float*>(arguments.scratch)};
    block.logits = block.gemm_scratch + threads_ * gemm_.scratch_floats;
    block.features = block.logits + block_ * logit_step_;
    block.column_sums = block.features + block_ * width_;
    auto* const counted = reinterpret_cast<int64_t*>(block.features + round_up(block_ * width_ + classes_, 2));
    int64_t* const offsets = counted + tokens_;
    int64_t count = 0;
    for (int64_t token = 0; token < tokens_; ++token) {
      if (arguments.in<int64_t>(kLabels)[token] == op_.ignored) continue;
      counted[count] = token;
      offsets[count++] = token * width_;
    }
    std::fill_n(arguments.out(0), tokens_, 0.0F);
    if (is_backward_) std::fill_n(arguments.out(1), tokens_ * width_, 0.0F);
    if (op_.gives_weights) std::fill_n(arguments.out(3), classes_, 0.0F);
    if (op_.gives_weights && count == 0) std::fill_n(arguments.out(2), classes_ * width_, 0.0F);
    for (int64_t blocks = ceil_div(count, block_), i = 0; i < blocks; ++i) {
      const int64_t first = count * i / blocks;
      block.tokens = {counted + first, counted + count * (i + 1) / blocks};
      find_losses(arguments, block);
      if (is_backward_) pull_back(arguments, block, offsets + first, i == 0);
    }
  }

 private:
  static constexpr int64_t kFewestRows = 96, kMostLogits = 13 << 20;

  struct Block {
    float *gemm_scratch, *logits, *features, *column_sums;
    std::span<const int64_t> tokens;
  };

  // Threads split the longer side.
  void multiply(const simd::Gemm& gemm, const simd::GemmOperands& operands, const Block& block) const {
    const bool splits_rows = gemm.m > gemm.n;
    const int64_t unit = splits_rows ? gemm_.tile_rows : gemm_.panel_width, length = std::max(gemm.m, gemm.n);
    backend::parallel_ranges(threads_, ceil_div(length, unit), [&](int64_t begin, int64_t end, int thread) {
      const simd::Range share{begin * unit, std::min(end * unit, length)};
      gemm_.multiply(gemm, operands, splits_rows ? share : simd::Range{0, gemm.m},
                     splits_rows ? simd::Range{0, gemm.n} : share, block.gemm_scratch + thread * gemm_.scratch_floats);
    });
  }

  // Going backward, it leaves the logits' cotangents in their place.
  void find_losses(const Arguments& arguments, const Block& block) const {
    const auto rows = std::ssize(block.tokens);
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(arguments.in(kFeatures) + block.tokens[row] * width_, width_, block.features + row * width_);
    multiply(
        {.m = rows,
         .n = classes_,
         .depth = width_,
         .a_rows = {width_},
         .c_rows = {logit_step_},
         .b_step = weight_steps_[0],
         .b_column = weight_steps_[1]},
        {block.features, arguments.in(kWeights), block.logits, {.bias = has_bias_ ? arguments.in(kBias) : nullptr}},
        block);
    backend::parallel_ranges(threads_, rows, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t token = block.tokens[row];
        const int64_t label = ir::checked_index(arguments.in<int64_t>(kLabels)[token], classes_);
        float* x = block.logits + row * logit_step_;
        const float chosen = x[label];
        constexpr float kOne = 1, kZero = 0;
        const auto [highest, sum] = rows_.exponentiate(x, {&kOne, 0}, {&kZero, 0}, classes_);
        arguments.out(0)[token] = highest - chosen + std::log(sum);
        if (!is_backward_) continue;
        x[label] -= sum;
        rows_.scale(x, arguments.in(kCotangent)[token * cotangent_step_] / sum, classes_);
      }
    });
  }

  void pull_back(const Arguments& arguments, const Block& block, const int64_t* offsets, bool is_first) const {
    const auto rows = std::ssize(block.tokens);
    multiply({.m = rows,
              .n = width_,
              .depth = classes_,
              .a_rows = {logit_step_},
              .c_rows = {.table = offsets},
              .b_step = weight_steps_[1],
              .b_column = weight_steps_[0]},
             {block.logits, arguments.in(kWeights), arguments.out(1), {}}, block);
    if (!op_.gives_weights) return;
    multiply({.m = classes_,
              .n = width_,
              .depth = rows,
              .a_rows = {1},
              .c_rows = {width_},
              .a_step = logit_step_,
              .b_step = width_},
             {block.logits, block.features, arguments.out(2), {.addend = is_first ? nullptr : arguments.out(2)}},
             block);
    rows_.reduce_columns(ir::Fn::Add, block.logits, rows, logit_step_, classes_, block.column_sums);
    std::transform(block.column_sums, block.column_sums + classes_, arguments.out(3), arguments.out(3), std::plus());
  }

  ir::VocabularyLoss op_;
  bool is_backward_;
  int64_t tokens_, width_, classes_;
  Axes weight_steps_;
  bool has_bias_;  // one that is the same for all classes changes no softmax
  int64_t cotangent_step_, logit_step_, block_;
  const simd::GemmRoutines& gemm_;
  const simd::RowRoutines& rows_ = simd::row_routines();
  int threads_;
};

}  // namespace

KernelPtr make_vocabulary_loss(const KernelRequest& request, Bf16Unit unit) {
  using enum ir::VocabularyLoss::Position;
  const Layout& bias = request.inputs[kBias].layout;
  const bool is_readable = request.inputs[kFeatures].layout.is_dense() && request.inputs[kLabels].layout.is_dense() &&
                           (bias.is_dense() || bias.is_uniform());
  return is_readable ? std::make_unique<VocabularyLossKernel>(request, unit) : nullptr;
}

}  // namespace burnish::cpu
