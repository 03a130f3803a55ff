#pragma once

#include "onnx/edits/head.h"
#include "onnx/edits/low_rank.h"
#include "train/inputs.h"

namespace burnish::train {

/// The changes to a model's graph that fine-tuning asks for, and the way from the changed model to a file to save.
class Adaptation {
 public:
  using Wanted = std::function<bool(const importer::WeightInfo&)>;

  // Each changes `network`. Call them in this order.
  static void split_constants(Network& network, const Notes& notes);
  void set_classes(Network& network, int64_t classes, uint64_t seed, const Notes& notes,
                   const std::vector<std::string>& names = {});
  static void name_classes(Network& network, const std::vector<std::string>& names);

  /// Rejects a choice that leaves no layer. A new head gets no pair.
  void add_pairs(Network& network, int64_t rank, uint64_t seed, const Wanted& wanted, const Notes& notes);

  int64_t classes() const { return classes_; }
  int64_t rank() const { return rank_; }
  const std::optional<importer::Head>& head() const { return head_; }
  const std::vector<importer::LowRankPair>& pairs() const { return pairs_; }

  /// True for a weight of the new head or of a pair.
  bool is_new(const std::string& name) const;

  /// The network to save: each pair is folded into its weight, or stays beside it if that is quantised.
  Network folded(const Network& trained) const;

  /// What `folded` allocates.
  size_t folded_bytes(const Network& network) const;

 private:
  int64_t classes_ = 0, rank_ = 0;
  std::optional<importer::Head> head_;
  std::vector<importer::LowRankPair> pairs_;
  std::shared_ptr<const importer::ModelFile> without_pairs_;
};

}  // namespace burnish::train
