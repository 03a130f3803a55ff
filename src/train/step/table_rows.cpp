#include "train/step/table_rows.h"

#include <algorithm>
#include <atomic>
#include <span>

#include "graph/builder.h"
#include "ops/adam.h"

namespace burnish::train {
namespace {

using RowState = ir::AdamUpdate::RowState;

std::span<RowState> states_in(const Array& states) { return {states.data<RowState>(), states.bytes()}; }

// False unless the gradient is a sum of rows at indices.
bool collect_rows(const ir::Value& gradient, ir::Values& rows, ir::Values& indices) {
  for (ir::Values pending{gradient}; !pending.empty();) {
    const ir::Value term = pending.back();
    pending.pop_back();
    const auto* scatter = term.made_by<ir::Scatter>();
    if (scatter != nullptr && scatter->fn == ir::Fn::Add && scatter->axis == 0) {
      indices.push_back(reshape(term.input(1), {term.input(1).size()}));
      rows.push_back(reshape(term.input(0), {indices.back().size(), gradient.dim(1)}));
    } else if (is(term, ir::Fn::Add)) {
      pending.insert(pending.end(), {term.input(1), term.input(0)});
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

bool TableRows::suits(const ir::Value& weight, const std::vector<const ir::Node*>& readers,
                      const Optimizer& optimizer) {
  constexpr int64_t kFewestRows = 1024, kShortestRow = 16;
  const auto looks_up = [](const ir::Node* reader) {
    return reader != nullptr && reader->as<ir::Gather>() != nullptr && reader->as<ir::Gather>()->axis == 0;
  };
  const bool leaves_rows_at_rest = optimizer.kind == Optimizer::Kind::AdamW ||
                                   (optimizer.kind == Optimizer::Kind::Adam && optimizer.weight_decay == 0);
  return leaves_rows_at_rest && weight.dtype() == DType::Float32 && weight.rank() == 2 &&
         weight.dim(0) >= kFewestRows && weight.dim(1) >= kShortestRow && !readers.empty() &&
         std::ranges::all_of(readers, looks_up);
}

// One scatter adds to the earlier gradient in place.
std::pair<ir::Value, ir::Value> TableRows::accumulate(const ir::Value& gradient, const ir::Value& earlier) {
  const int64_t length = gradient.dim(0);
  ir::Values rows;
  ir::Values indices;
  if (!collect_rows(gradient, rows, indices)) return {gradient + earlier, ir::full({DType::Float32, {length, 1}}, 1)};
  const ir::Value all = ir::concat(indices, 0);
  return {scatter(ir::Fn::Add, ir::concat(rows, 0), all, 0, length) + earlier,
          scatter(ir::Fn::Add, ir::full({DType::Float32, {all.size(), 1}}, 1), all, 0, length)};
}

TableRows::TableRows(size_t weight, int64_t rows) : weight_(weight), states_(Array::zeros({DType::UInt8, {rows}})) {
  forget_rows_at_rest();
}

void TableRows::mark(const Array& touched) const {
  const std::span states = states_in(states_);
  const float* counts = touched.data<float>();
  for (size_t row = 0; row < states.size(); ++row) {
    if (counts[row] != 0) std::atomic_ref(states[row]).store(RowState::Touched, std::memory_order_relaxed);
  }
}

void TableRows::mark_all() const { std::ranges::fill(states_in(states_), RowState::Touched); }

void TableRows::clear(const Arrays& gradients) const {
  const std::span states = states_in(states_);
  for (size_t row = 0; row < states.size(); ++row) {
    if (states[row] != RowState::Touched) continue;
    states[row] = RowState::Coasting;
    for (const Array& gradient : gradients) {
      const int64_t width = gradient.shape()[1];
      std::fill_n(gradient.data<float>() + row * width, width, 0.0F);
    }
  }
}

void TableRows::find_rows_at_rest(const Array& mean, const Array& variance) {
  if (std::exchange(knows_rows_at_rest_, true)) return;
  const std::span states = states_in(states_);
  const size_t width = mean.shape()[1];
  for (size_t row = 0; row < states.size(); ++row) {
    const auto is_zero = [&](const Array& moment) {
      return std::ranges::all_of(std::span(moment.data<uint32_t>() + row * width, width), std::logical_not());
    };
    if (states[row] == RowState::Coasting && is_zero(mean) && is_zero(variance)) states[row] = RowState::AtRest;
  }
}

void TableRows::forget_rows_at_rest() {
  std::ranges::replace(states_in(states_), RowState::AtRest, RowState::Coasting);
  knows_rows_at_rest_ = false;
}

}  // namespace burnish::train
