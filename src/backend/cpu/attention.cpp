#include "ops/attention.h"

#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/product.h"
#include "backend/cpu/simd/functions.h"
#include "backend/cpu/simd/rows.h"
#include "backend/threads.h"

// Attention, a block of queries at a time. A block's scores stay in cache, and keys that its mask hides are skipped.
namespace burnish::cpu {
namespace {

using simd::Range;

// A multiple of every tile's rows.
constexpr int64_t kQueriesInBlock = 96;

// A key whose bias is this low weighs exactly nothing beside any other.
constexpr float kHiddenBias = -1e9F;

struct Matrix {
  const float* data;
  int64_t row_step, column_step;

  Matrix from(int64_t row, int64_t column = 0) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
  Matrix transposed() const { return {data, column_step, row_step}; }
  float at(int64_t row, int64_t column) const { return data[row * row_step + column * column_step]; }
};

class AttentionKernel final : public Kernel {
 public:
  using enum ir::Attention::Position;

  AttentionKernel(const KernelRequest& request, Bf16Unit unit, bool guarded)
      : is_backward_(request.inputs.size() > kOperands),
        gives_bias_(request.outputs.size() > 3),
        guarded_(guarded),
        queries_(request.inputs[kBias].layout.shape.end()[-2]),
        keys_(request.inputs[kBias].layout.shape.back()),
        width_(request.inputs[kQueries].layout.shape.back()),
        value_width_(request.inputs[kValues].layout.shape.back()),
        heads_(request.inputs[kBias].type().size() / (queries_ * keys_)),
        gemm_(gemm_routines_for(unit, queries_, keys_, std::min(width_, value_width_))),
        // The extra cache line keeps a column of scores out of a single cache set.
        score_step_(round_up(keys_, simd::kMostLanes) + simd::kMostLanes),
        threads_(threads_for_product(request, heads_ * queries_ * keys_ * (width_ + value_width_))) {
    for (const OperandSpec& input : request.inputs) {
      Layout batch = input.layout;
      batch.shape.resize(batch.shape.size() - 2);
      batch.strides.resize(batch.shape.size());
      operands_.push_back({batch, input.layout.strides.end()[-2], input.layout.strides.back()});
    }
    // Where heads do not share out evenly, several threads take one head's blocks in turn.
    if (heads_ < 8 * threads_) shares_ = std::min(threads_ / std::gcd<int64_t>(heads_, threads_), blocks());
  }

  std::string_view implementation() const override { return rounds_operands() ? "blocked_bf16" : "blocked"; }
  bool rounds_operands() const override { return gemm_.is_bf16; }
  size_t scratch_bytes() const override { return (threads_ * thread_floats() + partial_floats()) * sizeof(float); }

  void launch(const Arguments& arguments) const override {
    auto* scratch = static_cast<float*>(arguments.scratch);
    float* partials = scratch + threads_ * thread_floats();
    backend::parallel_ranges(threads_, heads_ * shares_, [&](int64_t begin, int64_t end, int thread) {
      Work work(*this, arguments, scratch + thread * thread_floats());
      for (int64_t part = begin; part < end; ++part) {
        work.open(part / shares_);
        is_backward_ ? work.backward(part % shares_, partials) : work.forward(part % shares_);
      }
    });
    if (partial_floats() > 0) add_partials(arguments, partials);
  }

 private:
  struct Operand {
    Layout batch;
    int64_t row_step, column_step;
  };

  // One thread's memory, and the head that it is at.
  class Work {
   public:
    Work(const AttentionKernel& kernel, const Arguments& arguments, float* scratch)
        : k_(kernel),
          arguments_(arguments),
          visible_(reinterpret_cast<Range*>(scratch)),
          gemm_scratch_(scratch + k_.range_floats()),
          weights_(gemm_scratch_ + k_.gemm_.scratch_floats),
          packed_keys_(weights_ + k_.block_floats()),
          panels_(packed_keys_ + k_.packed_floats(k_.width_)),
          gradients_(panels_ + k_.panels_floats()),
          packed_values_(gradients_ + k_.block_floats()) {}

    void open(int64_t head) {
      if (head == std::exchange(head_, head)) return;
      const float* earlier_bias = in_[kBias].data;
      for (size_t i = 0; i < k_.operands_.size(); ++i) {
        const Operand& operand = k_.operands_[i];
        in_[i] = {arguments_.in(i) + operand.batch.locate(head), operand.row_step, operand.column_step};
      }
      if (in_[kBias].data != earlier_bias) find_visible_keys();
      in_panels_ = {};
      pack(in_[kKeys], k_.width_, packed_keys_);
      if (is_backward()) pack(in_[kValues].transposed(), k_.value_width_, packed_values_);
    }

    void forward(int64_t share) {
      const int64_t width = k_.value_width_;
      float* y = arguments_.out() + head_ * k_.queries_ * width;
      for (int64_t block = share; block < k_.blocks(); block += k_.shares_) {
        const Range rows = k_.rows_of(block), keys = visible_[block];
        score(in_[kQueries].from(rows.begin), packed_keys_, k_.width_, rows.size(), keys, weights_);
        std::array<float, kQueriesInBlock> inverse_sums{};
        for (int64_t row = 0; row < rows.size(); ++row) inverse_sums[row] = exponentiate(rows, row, keys);
        float* results = y + rows.begin * width;
        sum_over_keys(weights_, rows.size(), keys, in_[kValues], width, results);
        for (int64_t row = 0; row < rows.size(); ++row) k_.rows_.scale(results + row * width, inverse_sums[row], width);
      }
    }

    void backward(int64_t share, float* partials) {
      const int64_t width = k_.width_, value_width = k_.value_width_;
      float* dq = arguments_.out(0) + head_ * k_.queries_ * width;
      float* dk = share == 0 ? arguments_.out(1) + head_ * k_.keys_ * width : k_.partial(partials, head_, share);
      float* dv = share == 0 ? arguments_.out(2) + head_ * k_.keys_ * value_width : dk + k_.keys_ * width;
      std::fill_n(dk, k_.keys_ * width, 0.0F);
      std::fill_n(dv, k_.keys_ * value_width, 0.0F);
      for (int64_t block = share; block < k_.blocks(); block += k_.shares_) {
        const Range all = k_.rows_of(block), rows = rows_that_count(all), keys = visible_[block];
        std::fill(dq + rows.end * width, dq + all.end * width, 0.0F);
        float* dbias = k_.gives_bias_ ? arguments_.out(3) + (head_ * k_.queries_ + all.begin) * k_.keys_ : nullptr;
        if (dbias != nullptr) std::fill_n(dbias, all.size() * k_.keys_, 0.0F);
        if (rows.size() == 0) continue;
        const Matrix dy = in_[kOperands].from(rows.begin);
        score(in_[kQueries].from(rows.begin), packed_keys_, k_.width_, rows.size(), keys, weights_);
        score(dy, packed_values_, value_width, rows.size(), keys, gradients_);
        for (int64_t row = 0; row < rows.size(); ++row) {
          const int64_t first = row * k_.score_step_ + keys.begin;
          k_.rows_.pull_back_powers(weights_ + first, exponentiate(rows, row, keys),
                                    row_of(kFactor, rows.begin + row, keys), keys.size(), gradients_ + first,
                                    dbias != nullptr ? dbias + row * k_.keys_ + keys.begin : nullptr);
        }
        add_over_queries(weights_, rows.size(), keys, dy, value_width, dv);
        add_over_queries(gradients_, rows.size(), keys, in_[kQueries].from(rows.begin), width, dk);
        sum_over_keys(gradients_, rows.size(), keys, in_[kKeys].transposed(), width, dq + rows.begin * width);
      }
    }

   private:
    bool is_backward() const { return k_.is_backward_; }

    simd::StridedRow row_of(size_t operand, int64_t row, Range keys) const {
      return {in_[operand].from(row, keys.begin).data, in_[operand].column_step};
    }

    // A query that may see no key gives all the same weight, so it needs them all.
    void find_visible_keys() {
      const Matrix& bias = in_[kBias];
      for (int64_t block = 0; block < k_.blocks(); ++block) {
        Range seen{k_.keys_, 0};
        const Range rows = k_.rows_of(block);
        for (int64_t row = rows.end - 1; row >= (bias.row_step == 0 ? rows.end - 1 : rows.begin); --row) {
          int64_t first = 0, end = k_.keys_;
          while (first < end && bias.at(row, first) <= kHiddenBias) ++first;
          while (end > std::max(first, seen.end) && bias.at(row, end - 1) <= kHiddenBias) --end;
          seen = first == k_.keys_ ? Range{0, k_.keys_} : Range{std::min(seen.begin, first), std::max(seen.end, end)};
        }
        const int64_t panel = k_.gemm_.panel_width;
        visible_[block] = {seen.begin / panel * panel, std::min(round_up(seen.end, simd::kMostLanes / 2), k_.keys_)};
      }
    }

    // Padding comes last, and its cotangent is zero.
    Range rows_that_count(Range rows) const {
      for (; rows.size() > 0; --rows.end) {
        for (int64_t column = 0; column < k_.value_width_; ++column) {
          if (in_[kOperands].at(rows.end - 1, column) != 0) return rows;
        }
      }
      return rows;
    }

    simd::Gemm scores_gemm(const Matrix& a, const Matrix& b, int64_t rows, int64_t depth) const {
      return {.m = rows,
              .n = k_.keys_,
              .depth = depth,
              .a_rows = {a.row_step},
              .c_rows = {k_.score_step_},
              .a_step = a.column_step,
              .b_step = b.row_step,
              .b_column = b.column_step};
    }

    // Up to the last key that any block sees.
    void pack(const Matrix& b, int64_t depth, float* packed) const {
      const int64_t end = std::ranges::max(std::span(visible_, k_.blocks()), {}, &Range::end).end;
      k_.gemm_.pack(scores_gemm({}, b, 0, depth), b.data, {0, end}, packed);
    }

    void score(const Matrix& a, const float* packed, int64_t depth, int64_t rows, Range keys, float* scores) const {
      k_.gemm_.multiply(scores_gemm(a, {}, rows, depth), {a.data, packed, scores, {}, true}, {0, rows}, keys,
                        gemm_scratch_);
    }

    // Turns a row of the block's scores into powers, and gives the inverse of their sum.
    float exponentiate(Range rows, int64_t row, Range keys) const {
      float* scores = weights_ + row * k_.score_step_ + keys.begin;
      const simd::Powers powers = k_.rows_.exponentiate(scores, row_of(kFactor, rows.begin + row, keys),
                                                        row_of(kBias, rows.begin + row, keys), keys.size());
      if (!k_.guarded_ || !std::isnan(powers.sum)) return 1 / powers.sum;
      std::fill_n(scores, keys.size(), 0.0F);
      return 0;
    }

    // c = scores · b, where b has a row for each key. Blocks that see the same keys share its packing.
    void sum_over_keys(const float* scores, int64_t rows, Range keys, const Matrix& b, int64_t width, float* c) {
      const simd::Gemm gemm{.m = rows,
                            .n = width,
                            .depth = keys.size(),
                            .a_rows = {k_.score_step_},
                            .c_rows = {width},
                            .b_step = b.row_step,
                            .b_column = b.column_step};
      if (keys.begin != in_panels_.begin || keys.end != in_panels_.end)
        k_.gemm_.pack(gemm, b.from(keys.begin).data, {0, width}, panels_);
      in_panels_ = keys;
      k_.gemm_.multiply(gemm, {scores + keys.begin, panels_, c, {}, true}, {0, rows}, {0, width}, gemm_scratch_);
    }

    // c += scoresᵀ · b, where b has a row for each query of the block, and c for each key.
    void add_over_queries(const float* scores, int64_t rows, Range keys, const Matrix& b, int64_t width,
                          float* c) const {
      const simd::Gemm gemm{.m = keys.size(),
                            .n = width,
                            .depth = rows,
                            .a_rows = {1},
                            .c_rows = {width},
                            .a_step = k_.score_step_,
                            .b_step = b.row_step,
                            .b_column = b.column_step};
      c += keys.begin * width;
      k_.gemm_.multiply(gemm, {scores + keys.begin, b.data, c, {.addend = c}}, {0, gemm.m}, {0, width}, gemm_scratch_);
    }

    const AttentionKernel& k_;
    const Arguments& arguments_;
    Range* visible_;  // the keys that each block sees
    float *gemm_scratch_, *weights_, *packed_keys_, *panels_, *gradients_, *packed_values_;
    Range in_panels_{};  // the keys whose rows `panels_` holds
    int64_t head_ = -1;
    std::array<Matrix, kOperands + 1> in_{};
  };

  int64_t blocks() const { return ceil_div(queries_, kQueriesInBlock); }
  Range rows_of(int64_t block) const {
    return {block * kQueriesInBlock, std::min((block + 1) * kQueriesInBlock, queries_)};
  }

  int64_t range_floats() const {
    return round_up(blocks() * static_cast<int64_t>(sizeof(Range) / sizeof(float)), simd::kMostLanes);
  }
  int64_t block_floats() const { return std::min(queries_, kQueriesInBlock) * score_step_; }
  int64_t packed_floats(int64_t depth) const { return ceil_div(keys_, gemm_.panel_width) * gemm_.panel_floats(depth); }

  int64_t panels_floats() const {
    return ceil_div(is_backward_ ? width_ : value_width_, gemm_.panel_width) * gemm_.panel_floats(keys_);
  }

  int64_t thread_floats() const {
    return range_floats() + gemm_.scratch_floats + block_floats() + packed_floats(width_) + panels_floats() +
           (is_backward_ ? block_floats() + packed_floats(value_width_) : 0);
  }

  // Each share of a head but the first sums the keys' and values' cotangents apart.
  int64_t partial_floats() const { return is_backward_ ? heads_ * (shares_ - 1) * keys_ * (width_ + value_width_) : 0; }
  float* partial(float* all, int64_t head, int64_t share) const {
    return all + (head * (shares_ - 1) + share - 1) * keys_ * (width_ + value_width_);
  }

  void add_partials(const Arguments& arguments, float* partials) const {
    backend::parallel_ranges(threads_, heads_, [&](int64_t begin, int64_t end, int) {
      for (int64_t head = begin; head < end; ++head) {
        float* dk = arguments.out(1) + head * keys_ * width_;
        float* dv = arguments.out(2) + head * keys_ * value_width_;
        for (int64_t share = 1; share < shares_; ++share) {
          const float* part = partial(partials, head, share);
          std::transform(dk, dk + keys_ * width_, part, dk, std::plus());
          std::transform(dv, dv + keys_ * value_width_, part + keys_ * width_, dv, std::plus());
        }
      }
    });
  }

  bool is_backward_, gives_bias_, guarded_;
  int64_t queries_, keys_, width_, value_width_, heads_;
  const simd::GemmRoutines& gemm_;
  const simd::RowRoutines& rows_ = simd::row_routines();
  int64_t score_step_;
  int threads_;
  int64_t shares_ = 1;
  std::vector<Operand> operands_;
};

}  // namespace

KernelPtr make_attention(const KernelRequest& request, Bf16Unit unit) {
  const auto* forward = op_as<ir::Attention>(request);
  return std::make_unique<AttentionKernel>(
      request, unit, forward != nullptr ? forward->guarded : op_as<ir::AttentionBackward>(request)->guarded);
}

}  // namespace burnish::cpu
