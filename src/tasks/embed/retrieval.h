#pragma once

#include <span>

#include "burnish/score.h"

// An embedder's metrics, over all of the data at once.
namespace burnish::tasks {

/// Cosines are multiplied by this before a softmax, as in sentence-transformers.
constexpr double kSimilarityScale = 20;

/// One row of the data.
struct Embedded {
  double target = 0;  // a score, or a number for a label

  struct Text {
    double identity;  // the same for equal texts
    std::span<const double> unit_vector;
  };
  std::vector<Text> texts;
};

/// Each row's first text looks for its second among all the other texts. Equal texts count once, and a query that has
/// several right answers needs only one. The loss is that of one batch with every row.
void score_retrieval(const std::vector<Embedded>& rows, Score& score);

/// Each text looks for another with its label.
void score_neighbours(const std::vector<Embedded>& rows, Score& score);

/// Spearman's correlation of each pair's cosine with its score.
void score_similarity(const std::vector<Embedded>& rows, Score& score);

}  // namespace burnish::tasks
