#include "train/examples.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/errors.h"
#include "data/cells.h"
#include "graph/graph.h"
#include "graph/random.h"

namespace burnish::train {
namespace {

const data::Column& required_target(const Network& network, const data::Table& table, const std::string& name) {
  network.file->require_supported();
  const data::Column* target = find_target(*network.file, table, name);
  if (target == nullptr) {
    reject(
        "{}: there is no target among its arrays ({}); name one y, label, labels or target, or say which it is "
        "with the target option",
        table.source, table.contents());
  }
  return *target;
}

data::Column as_numbers(const data::Column& target, const std::vector<std::string>& words) {
  if (!target.words.empty()) return data::labels_from_words(target, words.empty() ? target.words : words);
  target.require_readable();
  return target;
}

}  // namespace

Examples::Examples(const Network& network, const data::Table& table, const std::string& target_name,
                   const LossChoice& loss, int64_t batch_size, const Notes& notes)
    : Examples(network, table, required_target(network, table, target_name), loss, batch_size, notes) {}

Examples::Examples(const Network& network, const data::Table& table, const data::Column& target, const LossChoice& loss,
                   int64_t batch_size, const Notes& notes)
    : labels_(as_numbers(target, loss.words)),
      inputs_(network, table, &target, notes),
      rows_(all_axes(inputs_.rows())),
      piece_(inputs_.piece_for(batch_size)),
      loss_(loss, sketch_output(network), labels_, notes),
      target_(labels_, loss_.target_type()) {
  batch_.targets.resize(1);
  if (piece_ < std::min(batch_size, inputs_.rows())) {
    note(notes, fmt::format("the model's batch is fixed at {0}, so it is fed {0} at a time", piece_));
  }
}

ir::Value Examples::sketch_output(const Network& network) {
  const data::Column& target = labels_;
  if (target.type.rank() == 0 || target.rows() != inputs_.rows()) {
    reject("{}: it has {} rows but '{}' has {}; every array needs one row per sample", target.place,
           target.type.rank() == 0 ? 0 : target.rows(), inputs_.feeds()[0].column().name, inputs_.rows());
  }
  inputs_.gather(std::span(rows_).first(piece_), batch_.inputs);
  const ir::Values outputs = network.sketch(batch_.inputs);
  if (outputs.empty()) reject("{}: the model has no outputs to take a loss of", network.file->name());
  const ir::Value& output = outputs[0];
  if (!is_float(output.dtype()) || output.rank() == 0 || output.dim(0) != piece_) {
    reject("{}: for {} samples its first output, '{}', is {}; a loss needs a row of floating-point numbers for each",
           network.file->name(), piece_, network.file->outputs()[0].name, to_string(output.type()));
  }
  const auto draws = [](const ir::NodePtr& node) { return node->as<ir::RandomUniform>() != nullptr; };
  if (std::ranges::any_of(ir::topological_order({output}), draws))
    keys_ = Array::uninitialized({DType::UInt64, {piece_}});
  return output;
}

const Batch& Examples::gather(std::span<const int64_t> rows) {
  inputs_.gather(rows, batch_.inputs);
  batch_.targets[0] = target_.gather(rows);
  return batch_;
}

const Batch& Examples::gather_for_step(std::span<const int64_t> rows, uint64_t seed, int64_t step) {
  gather(rows);
  if (!keys_) return batch_;
  std::seed_seq words{seed, seed >> 32, static_cast<uint64_t>(step)};
  const uint64_t base = std::mt19937_64(words)();
  std::ranges::transform(rows, keys_.data<uint64_t>(), [&](int64_t row) { return base + row; });
  batch_.inputs.push_back(keys_.rows(0, std::ssize(rows)));
  return batch_;
}

std::string Examples::find_non_finite(std::span<const int64_t> rows) {
  for (const int64_t& row : rows) {
    gather({&row, 1});
    for (size_t i = 0; i <= batch_.inputs.size(); ++i) {
      const bool is_target = i == batch_.inputs.size();
      const Array& array = is_target ? batch_.targets[0] : batch_.inputs[i];
      if (const auto position = first_non_finite(array)) {
        return fmt::format("{} holds {} in row {}", (is_target ? target_ : inputs_.feeds()[i]).column().place,
                           array.get<double>(*position), row);
      }
    }
  }
  return {};
}

std::optional<int64_t> first_non_finite(const Array& array) {
  const bool is_single = array.dtype() == DType::Float32;
  const int64_t size = is_float(array.dtype()) ? array.size() : 0;
  for (int64_t i = 0; i < size; ++i) {
    if (!std::isfinite(is_single ? array.data<float>()[i] : array.get<double>(i))) return i;
  }
  return std::nullopt;
}

}  // namespace burnish::train
