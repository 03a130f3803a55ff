#include "train/adaptation.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/builder.h"
#include "onnx/edits/split_constants.h"
#include "train/made_up.h"

namespace burnish::train {
namespace {

using importer::Editor;
using importer::LowRankPair;

// Only its rank and its number of features matter.
Type prediction_type(const Network& network) {
  const importer::Port& port = network.file->outputs()[network.file->prediction()];
  if (port.shape && port.shape->size() > 1) {
    const Shape& shape = *port.shape;
    if (shape.back() > 0 && (shape.size() <= 3 || shape[1] > 0)) return {port.dtype, shape};
  }
  const data::Table table = made_up_inputs(network, std::max<int64_t>(network.fixed_batch(), 1), nullptr);
  return network.sketch_prediction(Inputs(network, table, nullptr, nullptr).whole())[0].type();
}

Array with_pair_folded(const Array& weight, const Array& down, const Array& up, const LowRankPair& pair, int threads) {
  const auto fold = [&](const ir::Values& values, ir::Reader&) {
    const DType wide = weight.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
    const auto matrix = [&](const ir::Value& x) { return ir::reshape(ir::convert(x, wide), {x.dim(0), -1}); };
    ir::Value change = weight.rank() > 2 ? ir::matmul(matrix(values[2]), matrix(values[1]))
                                         : ir::matmul(matrix(values[1]), matrix(values[2]));
    if (weight.rank() == 2 && pair.has_outputs_first) change = ir::matrix_transpose(change);
    return ir::Values{
        ir::convert(ir::convert(values[0], wide) + ir::reshape(change, weight.shape()) / pair.factor, weight.dtype())};
  };
  return runtime::Function(fold, {.threads = threads})({weight, down, up})[0];
}

}  // namespace

void Adaptation::split_constants(Network& network, const Notes& notes) {
  if (std::ranges::none_of(network.weights, importer::is_uniform)) return;
  int64_t copies = 0;
  Network split = network.edited([&](Editor& editor) { copies = importer::split_merged_constants(editor); });
  if (copies == 0) return;
  network = std::move(split);
  note(notes, fmt::format("the exporter merged unrelated weights that hold one repeated value; each layer has its own "
                          "again, which adds {} to the file",
                          copies));
}

void Adaptation::set_classes(Network& network, int64_t classes, uint64_t seed, const Notes& notes,
                             const std::vector<std::string>& names) {
  constexpr int64_t kMostClasses = int64_t{1} << 22;
  if (classes < 1 || classes > kMostClasses)
    reject("the number of classes must be from 1 to {}, not {}", kMostClasses, classes);
  network.file->require_supported();
  network = network.edited([&](Editor& editor) {
    head_ = importer::rebuild_head(editor, classes, seed);
    if (!head_) head_ = importer::add_pooled_head(editor, prediction_type(network), classes, seed);
    editor.set_class_names(names);
    note(notes, head_->description);
  });
  classes_ = classes;
}

void Adaptation::name_classes(Network& network, const std::vector<std::string>& names) {
  network = network.edited([&](Editor& editor) { editor.set_class_names(names); });
}

void Adaptation::add_pairs(Network& network, int64_t rank, uint64_t seed, const Wanted& wanted, const Notes& notes) {
  constexpr int64_t kLargestRank = 4096;
  if (rank < 1 || rank > kLargestRank) reject("the rank of LoRA must be from 1 to {}, not {}", kLargestRank, rank);
  without_pairs_ = network.file;
  rank_ = rank;
  network = network.edited([&](Editor& editor) {
    const auto takes_pair = [&](const importer::WeightInfo& weight) { return !is_new(weight.name) && wanted(weight); };
    pairs_ = importer::add_low_rank_pairs(editor, rank, seed + 1, takes_pair);
    if (pairs_.empty()) {
      reject(
          "no matrix product or ungrouped convolution with a stored weight is left to take LoRA; change the patterns, "
          "or train without it");
    }
  });
  const auto quantised = std::ranges::count_if(pairs_, &LowRankPair::is_quantised);
  note(notes,
       fmt::format(
           "LoRA of rank {} goes on {} of the layers, whose own weights stay fixed{}", rank, pairs_.size(),
           quantised == 0 ? "" : fmt::format("; {} are quantised, and keep it beside them in the file", quantised)));
}

bool Adaptation::is_new(const std::string& name) const {
  if (head_ && (name == head_->weight || name == head_->bias)) return true;
  return std::ranges::any_of(pairs_, [&](const LowRankPair& pair) { return name == pair.down || name == pair.up; });
}

size_t Adaptation::folded_bytes(const Network& network) const {
  size_t bytes = 0;
  for (const LowRankPair& pair : pairs_) {
    if (!pair.is_quantised) bytes += network.weights[network.position_of(pair.weight).value()].bytes();
  }
  return bytes;
}

Network Adaptation::folded(const Network& trained) const {
  if (pairs_.empty()) return {trained.file, trained.weights, trained.target};
  const auto value_of = [&](const std::string& name) { return trained.weights[trained.position_of(name).value()]; };
  const auto pair_on = [&](const std::string& weight) {
    return std::ranges::find(pairs_, weight, &LowRankPair::weight);
  };
  Network result{without_pairs_, {}, trained.target};
  for (const importer::WeightInfo& weight : without_pairs_->weights()) {
    const auto pair = pair_on(weight.name);
    Array value = value_of(weight.name);
    if (pair != pairs_.end() && !pair->is_quantised) {
      value = with_pair_folded(value, value_of(pair->down), value_of(pair->up), *pair, trained.target.threads);
    }
    result.weights.push_back(std::move(value));
  }
  if (std::ranges::none_of(pairs_, &LowRankPair::is_quantised)) return result;
  return result.edited([&](Editor& editor) {
    const auto stays = [&](const importer::WeightInfo& weight) {
      return pair_on(weight.name) != pairs_.end() && pair_on(weight.name)->is_quantised;
    };
    for (const LowRankPair& added : importer::add_low_rank_pairs(editor, rank_, 0, stays)) {
      editor.set_weight(added.down, value_of(pair_on(added.weight)->down));
      editor.set_weight(added.up, value_of(pair_on(added.weight)->up));
    }
  });
}

}  // namespace burnish::train
