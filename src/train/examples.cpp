#include "train/examples.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "core/errors.h"

#include "graph/graph.h"
#include "graph/random.h"
#include "train/labels.h"

namespace burnish::train {
namespace {

// Hugging Face's data sets give a language model `labels`: its tokens again, with those to ignore marked.
const data::Column* target_for(const Network& network, const data::Table& table, const std::string& name,
                               Source source) {
  network.file->require_supported();
  if (source == Source::Pairs) return nullptr;
  if (source == Source::NextTokens) {
    const data::Column* labels = name.empty() ? table.find("labels") : find_target(*network.file, table, name);
    return labels != nullptr && (!name.empty() || labels->type.rank() == 2) ? labels : nullptr;
  }
  const data::Column* target = find_target(*network.file, table, name);
  if (target == nullptr) {
    reject(
        "{}: there is no target among its arrays ({}); name one y, label, labels or target, or say which it is "
        "with the target option; the losses next-token and contrastive need none",
        table.source, table.contents());
  }
  return target;
}

}  // namespace

Examples::Examples(const Network& network, const data::Table& table, const std::string& target_name,
                   const LossChoice& loss, int64_t batch_size, const Notes& notes)
    : Examples(network, table, target_for(network, table, target_name, loss.source()), loss, batch_size, notes) {}

Examples::Examples(const Network& network, const data::Table& table, const data::Column* target, const LossChoice& loss,
                   int64_t batch_size, const Notes& notes)
    : labels_(target != nullptr ? std::optional(as_numbers(*target, network.file->classes())) : std::nullopt),
      inputs_(network, table, target, notes, loss.source() == Source::Pairs),
      rows_(all_axes(inputs_.rows())),
      piece_(inputs_.piece_for(batch_size)),
      loss_(loss, sketch_output(network, loss.source()), labels_ ? &*labels_ : nullptr, notes) {
  if (labels_)
    target_.emplace(*labels_,
                    loss.source() == Source::Data ? loss_.target_type() : Type{DType::Int64, labels_->type.shape});
  batch_.targets.resize(1);
  if (piece_ < std::min(batch_size, inputs_.rows())) {
    note(notes, fmt::format("the model's batch is fixed at {0}, so it is fed {0} at a time", piece_));
  }
}

ir::Value Examples::sketch_output(const Network& network, Source source) {
  const data::Column& first = inputs_.feeds()[0].column();
  if (labels_ && (labels_->type.rank() == 0 || labels_->rows() != inputs_.rows())) {
    reject("{}: it has {} rows but '{}' has {}; every array needs one row per sample", labels_->place,
           labels_->type.rank() == 0 ? 0 : labels_->rows(), first.name, inputs_.rows());
  }
  if (source == Source::Pairs && !inputs_.are_pairs()) {
    reject("{}: a contrastive loss needs pairs of texts; give a table with two columns of them, and a tokenizer",
           first.place);
  }
  if (source == Source::NextTokens && !inputs_.takes_tokens()) {
    reject("{}: it takes no input_ids, so it has no next token to predict; choose another loss", network.file->name());
  }
  inputs_.gather(std::span(rows_).first(piece_), batch_.inputs);
  if (source == Source::NextTokens && labels_ &&
      labels_->type.size() / labels_->rows() != inputs_.token_ids().shape().back()) {
    reject("{}: it is {}, but a language model needs a label for each token; leave it out", labels_->place,
           to_string(labels_->type));
  }
  ir::Value output = network.sketch_prediction(batch_.inputs)[0];
  const int64_t rows = inputs_.are_pairs() ? 2 * piece_ : piece_;
  if (!is_float(output.dtype()) || output.rank() == 0 || output.dim(0) != rows) {
    reject("{}: for {} samples its {}, '{}', is {}; a loss needs a row of floating-point numbers for each",
           network.file->name(), rows, network.loss_at.empty() ? "first output" : "tensor", network.prediction_name(),
           to_string(output.type()));
  }
  const auto draws = [](const ir::NodePtr& node) { return node->as<ir::RandomUniform>() != nullptr; };
  if (std::ranges::any_of(ir::topological_order({output}), draws))
    keys_ = Array::uninitialized({DType::UInt64, {piece_}});
  return output;
}

const Batch& Examples::gather(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  features_ ? features_->gather(rows, batch_.inputs) : inputs_.gather(rows, batch_.inputs, augmentation);
  if (loss_.source() == Source::NextTokens) {
    next_tokens(target_ ? target_->gather(rows) : inputs_.token_ids(), inputs_.real_tokens(), batch_.targets[0]);
  } else {
    batch_.targets[0] = target_ ? target_->gather(rows) : inputs_.real_tokens();
  }
  return batch_;
}

const Batch& Examples::gather_for_step(std::span<const int64_t> rows, const Augmentation& augmentation, int64_t step) {
  gather(rows, augmentation);
  if (!keys_) return batch_;
  std::seed_seq words{augmentation.seed, augmentation.seed >> 32, static_cast<uint64_t>(step)};
  const uint64_t base = std::mt19937_64(words)();
  std::ranges::transform(rows, keys_.data<uint64_t>(), [&](int64_t row) { return base + row; });
  batch_.inputs.push_back(keys_.rows(0, std::ssize(rows)));
  return batch_;
}

void Examples::expect(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  if (!features_) inputs_.expect(rows, augmentation);
}

bool Examples::use_features(const Backbone* backbone) {
  features_ = backbone != nullptr ? FeatureStore::compute(*backbone, inputs_, rows_) : nullptr;
  return features_ != nullptr;
}

void Examples::require_short_pieces(const Network& network, int64_t rows_per_step) {
  if (network.fixed_batch() <= 1) return;
  const int64_t rows = std::ssize(rows_);
  for (const int64_t size : std::set{rows_per_step % piece_, rows % rows_per_step % piece_}) {
    if (size == 0) continue;
    bool works = false;
    try {
      const ir::Value output = network.sketch_prediction(gather(std::span(rows_).first(size)).inputs)[0];
      works = output.rank() > 0 && output.dim(0) == size;
    } catch (const InputError&) {
      works = false;
    }
    if (!works) {
      reject(
          "{0}: its batch is fixed at {1}, and it cannot take the {2} rows left over; make the batch size and the "
          "number of rows multiples of {1}, or export it with a free batch axis",
          network.file->name(), network.fixed_batch(), size);
    }
  }
}

std::string Examples::find_non_finite(std::span<const int64_t> rows) {
  use_features(nullptr);
  for (const int64_t& row : rows) {
    gather({&row, 1});
    for (size_t i = 0; i < batch_.inputs.size() + (target_ ? 1 : 0); ++i) {
      const bool is_target = i == batch_.inputs.size();
      const Array& array = is_target ? batch_.targets[0] : batch_.inputs[i];
      if (const auto position = first_non_finite(array)) {
        return fmt::format("{} holds {} in row {}", (is_target ? target_->column() : inputs_.feeds()[i].column()).place,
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
