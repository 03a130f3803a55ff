#include "backend/cpu/integer/rounded_gemm.h"

#include <array>
#include <cmath>

#include "backend/cpu/integer/factories.h"
#include "backend/cpu/integer/integer_gemm.h"
#include "backend/cpu/integer/shared_packing.h"
#include "backend/cpu/product.h"
#include "backend/threads.h"
#include "core/memory.h"
#include "graph/matmul.h"

namespace burnish::cpu {
namespace {

using simd::kScaledBlock;

// Columns are rounded so many at a time.
constexpr int64_t kRoundedColumns = 4;
using Columns = std::array<float, kRoundedColumns>;
using BlockOfColumns = std::array<Columns, kScaledBlock>;

// For each column, the weight that should become the level 1. It is NaN if a weight is not finite.
Columns scales_for(const BlockOfColumns& weights, bool saturates) {
  // A unit that saturates adds these four terms of each eight in 16 bits, and likewise the four that lie two further.
  // Rounding can add 2 to their 126.
  constexpr std::array kJoined{0, 1, 4, 5};
  constexpr float kLargestJoined = 126, kSmallest = 1e-30F;
  Columns most{}, poison{};
  for (int64_t group = 0; group < kScaledBlock / 4; ++group) {
    Columns sum{}, size{}, largest{};
    for (const int place : kJoined) {
      const Columns& row = weights[group / 2 * 8 + group % 2 * 2 + place];
      for (int64_t j = 0; j < kRoundedColumns; ++j) {
        sum[j] += row[j] / 8;
        size[j] += std::abs(row[j]) / 8;
        largest[j] = std::max(largest[j], std::abs(row[j]));
      }
    }
    for (int64_t j = 0; j < kRoundedColumns; ++j) {
      const float joined = (size[j] + std::abs(sum[j])) * (4 / kLargestJoined);
      most[j] = std::max(most[j], saturates ? joined : largest[j] * (1.0F / INT8_MAX));
      poison[j] += size[j] * 0;
    }
  }
  for (int64_t j = 0; j < kRoundedColumns; ++j) most[j] = std::max(most[j], kSmallest) + poison[j];
  return most;
}

// Shares out one product. Threads that split the columns each round all of x.
class RoundedProduct final : public ProductKernel {
 public:
  RoundedProduct(const KernelRequest& request, size_t input, std::shared_ptr<const RoundedGemm> gemm)
      : ProductKernel(request),
        gemm_(std::move(gemm)),
        input_(input),
        x_(request.inputs[input].layout),
        outputs_(request.outputs[0].shape[1]),
        threads_(threads_for_product(request, (x_.shape[0] + 1) * outputs_ * x_.shape[1])) {}

  std::string_view implementation() const override { return "int8"; }
  bool rounds_operands() const override { return true; }
  size_t scratch_bytes() const override { return threads_ * simd::kGemmScratch * sizeof(float); }

  void launch(const Arguments& arguments) const override {
    const bool splits_rows = x_.shape[0] >= 2 * simd::kStripRows * threads_;
    const int64_t grain = splits_rows ? 4 : simd::kWidestIntegerPanel, length = splits_rows ? x_.shape[0] : outputs_;
    backend::parallel_ranges(threads_, ceil_div(length, grain), [&](int64_t begin, int64_t end, int thread) {
      const simd::Range share{begin * grain, std::min(end * grain, length)};
      const simd::Range rows = splits_rows ? share : simd::Range{0, x_.shape[0]};
      const simd::Range outputs = splits_rows ? simd::Range{0, outputs_} : share;
      const int64_t first = rows.begin * outputs_ + outputs.begin;
      gemm_->multiply({arguments.in(input_) + rows.begin * x_.strides[0], x_.strides[0], arguments.out() + first,
                       outputs_, rows.size(), finish_for(arguments).from(first, outputs.begin)},
                      {0, x_.shape[1]}, outputs, static_cast<float*>(arguments.scratch) + thread * simd::kGemmScratch);
    });
  }

 private:
  std::shared_ptr<const RoundedGemm> gemm_;
  size_t input_;
  Layout x_;
  int64_t outputs_;
  int threads_;
};

KernelPtr make_rounded_matmul(const KernelRequest& request) {
  if (request.inputs[0].layout.strides[1] != 1 || !all_dense(request, 2)) return nullptr;
  const OperandSpec& matrix = request.inputs[1];
  const Axes& strides = matrix.layout.strides;
  const auto read = [&](simd::Range steps, simd::Range outputs, float*) {
    const auto* weights = static_cast<const float*>(matrix.constant.get());
    return FrozenMatrix::Part{weights + steps.begin * strides[0] + outputs.begin * strides[1], strides[0], strides[1]};
  };
  const simd::IntegerUnit& unit = integer_unit(true);
  return std::make_unique<RoundedProduct>(request, 0, shared_packing<RoundedGemm>({matrix}, unit, "", [&] {
                                            return RoundedGemm(unit, matrix.layout.shape[0], matrix.layout.shape[1],
                                                               read, request.threads);
                                          }));
}

KernelPtr make_rounded_times_frozen(const KernelRequest& request) {
  const ir::FrozenFormat& format = op_as<ir::TimesFrozen>(request)->format;
  if (request.inputs[ir::TimesFrozen::kInput].layout.strides[1] != 1 || !FrozenMatrix::is_readable(request, format))
    return nullptr;
  return std::make_unique<RoundedProduct>(request, ir::TimesFrozen::kInput, RoundedGemm::of(request, format));
}

bool has_roundable_matrix(const KernelRequest& request, const ir::FrozenFormat& format) {
  const auto is_constant = [](const OperandSpec& operand) { return operand.constant != nullptr; };
  return RoundedGemm::suits(format.depth(), format.outputs()) &&
         std::all_of(request.inputs.begin(), request.inputs.begin() + ir::TimesFrozen::kInput, is_constant);
}

}  // namespace

std::shared_ptr<const RoundedGemm> RoundedGemm::of(const KernelRequest& request, const ir::FrozenFormat& format) {
  if (!has_roundable_matrix(request, format)) return nullptr;
  const std::vector<OperandSpec> stored(request.inputs.begin(), request.inputs.begin() + ir::TimesFrozen::kInput);
  std::vector<void*> contents;
  contents.reserve(stored.size());
  for (const OperandSpec& operand : stored) contents.push_back(std::const_pointer_cast<void>(operand.constant).get());
  const FrozenMatrix matrix(request, format);
  const auto read = [&](simd::Range steps, simd::Range outputs, float* scratch) {
    return matrix.widen({contents.data(), nullptr, nullptr}, steps, outputs, scratch);
  };
  const simd::IntegerUnit& unit = integer_unit(true);
  return shared_packing<RoundedGemm>(stored, unit, format.text(), [&] {
    return RoundedGemm(unit, format.depth(), format.outputs(), read, request.threads);
  });
}

RoundedGemm::RoundedGemm(const simd::IntegerUnit& unit, int64_t depth, int64_t outputs, const Reader& read, int threads)
    : unit_(unit),
      blocks_(ceil_div(depth, kScaledBlock)),
      panels_(allocate_bytes(ceil_div(outputs, unit.panel_width()) * blocks_ * block_bytes())) {
  const int64_t width = unit.panel_width(), across = ceil_div(depth, kPartSide);
  backend::parallel_ranges(threads, ceil_div(outputs, kPartSide) * across, [&](int64_t begin, int64_t end, int) {
    std::vector<float> scratch(2 * kPartSide * kPartSide);
    for (int64_t i = begin; i < end; ++i) {
      const simd::Range steps{i % across * kPartSide, std::min((i % across + 1) * kPartSide, depth)};
      const simd::Range columns{i / across * kPartSide, std::min((i / across + 1) * kPartSide, outputs)};
      const FrozenMatrix::Part part = read(steps, columns, scratch.data());
      for (int64_t k = 0; k < steps.size(); k += kScaledBlock) {
        for (int64_t j = 0; j < columns.size(); j += width) {
          round_block({part.data + k * part.depth_step + j * part.output_step, part.depth_step, part.output_step},
                      std::min(kScaledBlock, steps.size() - k), std::min(width, columns.size() - j),
                      block_at(steps.begin + k, columns.begin + j));
        }
      }
    }
  });
}

int8_t* RoundedGemm::block_at(int64_t step, int64_t output) const {
  return static_cast<int8_t*>(panels_.get()) +
         (output / unit_.panel_width() * blocks_ + step / kScaledBlock) * block_bytes();
}

void RoundedGemm::round_block(const FrozenMatrix::Part& part, int64_t steps, int64_t outputs, int8_t* block) const {
  // Adding this and taking it away rounds a small number.
  constexpr float kRounder = 0x1.8p23F;
  const int64_t width = unit_.panel_width();
  auto* const starts = reinterpret_cast<int32_t*>(block);
  auto* const scales = reinterpret_cast<float*>(block) + width;
  auto* const words = reinterpret_cast<uint32_t*>(block) + 2 * width;
  for (int64_t first = 0; first < width; first += kRoundedColumns) {
    BlockOfColumns weights{};
    for (int64_t j = 0; j < std::min(kRoundedColumns, outputs - first); ++j) {
      const float* column = part.data + (first + j) * part.output_step;
      for (int64_t k = 0; k < steps; ++k) weights[k][j] = column[k * part.depth_step];
    }
    const Columns own_scales = scales_for(weights, unit_.saturates);
    if (std::ranges::any_of(own_scales, [](float scale) { return std::isnan(scale); })) {
      for (Columns& row : weights) std::ranges::replace_if(row, [](float x) { return !std::isfinite(x); }, 0.0F);
    }
    Columns factors;
    std::ranges::transform(own_scales, factors.begin(), [](float scale) { return std::isnan(scale) ? 0 : 1 / scale; });
    std::array<int32_t, kRoundedColumns> sums{};
    for (int64_t step = 0; step < kScaledBlock / 4; ++step) {
      std::array<uint32_t, kRoundedColumns> packed{};
      for (int place = 0; place < 4; ++place) {
        for (int64_t j = 0; j < kRoundedColumns; ++j) {
          const auto level = static_cast<int32_t>(weights[4 * step + place][j] * factors[j] + kRounder - kRounder);
          sums[j] += level;
          packed[j] |= (static_cast<uint32_t>(level) & UINT8_MAX) << (8 * place);
        }
      }
      std::ranges::copy(packed, words + step * width + first);
    }
    std::ranges::copy(own_scales, scales + first);
    for (int64_t j = 0; j < kRoundedColumns; ++j) starts[first + j] = sums[j] * (unit_.level_offset + INT8_MIN);
  }
}

void RoundedGemm::multiply(const Operands& operands, simd::Range steps, simd::Range outputs, float* scratch) const {
  // These rows' levels stay in the second-level cache, and a panel in the first while they pass it.
  constexpr int64_t kMostBlocks = 24, kMostRows = 6 * simd::kStripRows;
  static_assert(kMostRows * kMostBlocks * (kScaledBlock / 4 + 1) <= simd::kGemmScratch);
  const simd::LevelRoutines& routines = simd::level_routines();
  const int64_t width = unit_.panel_width(), all_blocks = ceil_div(steps.size(), kScaledBlock);
  const int64_t depth = ceil_div(all_blocks, ceil_div(all_blocks, kMostBlocks)) * kScaledBlock;
  const int64_t height = round_up(ceil_div(operands.rows, ceil_div(operands.rows, kMostRows)), simd::kStripRows / 2);
  auto* const levels = reinterpret_cast<uint8_t*>(scratch + kMostRows * kMostBlocks);
  alignas(kAlignment) std::array<float, simd::kStripRows * simd::kWidestIntegerPanel> totals;
  for (int64_t top = 0; top < operands.rows; top += height) {
    const int64_t rows = std::min(height, operands.rows - top);
    for (int64_t step = 0; step < steps.size(); step += depth) {
      const int64_t terms = std::min(depth, steps.size() - step), blocks = ceil_div(terms, kScaledBlock);
      for (int64_t r = 0; r < rows; ++r) {
        routines.round_blocks(operands.x + (top + r) * operands.x_step + step, terms,
                              levels + r * blocks * kScaledBlock, scratch + r * blocks);
      }
      const simd::Finish finish = operands.finish.for_part(operands.y, step == 0, step + terms == steps.size());
      for (int64_t column = 0; column < outputs.size(); column += width) {
        const int8_t* panel = block_at(steps.begin + step, outputs.begin + column);
        for (int64_t r = 0; r < rows; r += simd::kStripRows) {
          const int64_t count = std::min(simd::kStripRows, rows - r), first = (top + r) * operands.y_step + column;
          for (int64_t at = first; at < first + count * operands.y_step; at += operands.y_step) {
            for (int64_t j = 0; j < width; j += kAlignment / sizeof(float)) __builtin_prefetch(operands.y + at + j, 1);
          }
          unit_.multiply_scaled(
              {levels + r * blocks * kScaledBlock, scratch + r * blocks, count, blocks, panel, totals.data()});
          routines.finish_totals(totals.data(), width, count, std::min(width, outputs.size() - column),
                                 finish.from(first, column), operands.y + first, operands.y_step);
        }
      }
    }
  }
}

KernelFactory rounding_factory_for(const KernelRequest& request) {
  if (request.outputs[0].dtype != DType::Float32 || request.outputs[0].size() == 0) return nullptr;
  if (const auto* op = op_as<ir::TimesFrozen>(request))
    return has_roundable_matrix(request, op->format) ? make_rounded_times_frozen : nullptr;
  if (op_as<ir::FrozenVocabularyLoss>(request) != nullptr)
    return [](const KernelRequest& loss) { return make_frozen_vocabulary_loss(loss, Bf16Unit::None, true); };
  const auto* fused = op_as<backend::WithEpilogue>(request);
  if (dynamic_cast<const ir::MatMul*>(fused != nullptr ? fused->product.get() : request.op.get()) == nullptr)
    return nullptr;
  const OperandSpec& matrix = request.inputs[1];
  const Shape& shape = matrix.layout.shape;
  return matrix.constant && shape.size() == 2 && RoundedGemm::suits(shape[0], shape[1]) ? make_rounded_matmul : nullptr;
}

}  // namespace burnish::cpu
