#pragma once

#include "model/trace.h"

namespace burnish::model {

/// Shell patterns over the names and aliases of a network's parameters.
class WeightPatterns {
 public:
  /// Rejects a pattern that matches nothing. Those of `train_only` must match a weight that can train, if `must_train`.
  WeightPatterns(const Network& network, std::vector<std::string> train_only, std::vector<std::string> freeze,
                 bool must_train);

  bool freeze(const importer::WeightInfo& weight) const;
  bool allow(const importer::WeightInfo& weight) const;

 private:
  std::vector<std::string> train_only_, freeze_;
};

/// A weight that holds the same numbers as an embedding table: exporters part a tied embedding in this way.
struct EmbeddingCopy {
  size_t copy, table;
  Axes order;  // of the table's axes in the copy
};

/// Absent if there is none.
std::optional<EmbeddingCopy> find_embedding_copy(const Network& network);

/// The positions, among a sketch's operands, of those that its results have no derivative for.
std::vector<size_t> operands_without_gradient(const Sketch& sketch);

}  // namespace burnish::model
