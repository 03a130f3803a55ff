#include "tasks/embed/retrieval.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/errors.h"
#include "graph/builder.h"
#include "runtime/function.h"

namespace burnish::tasks {
namespace {

using Vectors = std::vector<std::span<const double>>;

Array as_matrix(const Vectors& vectors, int64_t first, int64_t count) {
  Array matrix = Array::uninitialized({DType::Float32, {count, std::ssize(vectors[0])}});
  for (int64_t i = 0; i < count; ++i)
    std::ranges::copy(vectors[first + i], matrix.data<float>() + i * matrix.shape()[1]);
  return matrix;
}

// Calls `visit` with each query's number and its cosines with all documents. A block of queries is multiplied at a
// time.
void for_each_query(const Vectors& queries, const Vectors& documents,
                    const std::function<void(int64_t, std::span<const float>)>& visit) {
  constexpr int64_t kBlock = 256;
  const runtime::Function product(
      [](const ir::Values& x, ir::Reader&) { return ir::Values{ir::matmul(x[0], ir::matrix_transpose(x[1]))}; });
  const Array corpus = as_matrix(documents, 0, std::ssize(documents));
  Arrays cosines;
  for (int64_t first = 0; first < std::ssize(queries); first += kBlock) {
    const int64_t count = std::min(kBlock, std::ssize(queries) - first);
    product.run({as_matrix(queries, first, count), corpus}, cosines);
    for (int64_t i = 0; i < count; ++i)
      visit(first + i, {cosines[0].data<float>() + i * documents.size(), documents.size()});
  }
}

// A tie counts against the right answer, so that no order of the rows can flatter the model.
class Ranks {
 public:
  template <class IsRight, class IsCandidate>
  void add(std::span<const float> cosines, const IsRight& is_right, const IsCandidate& is_candidate) {
    constexpr float kTie = 1e-6F;
    float best = -INFINITY;
    double right = 0, wrong = 0, rank = 1;
    for (size_t i = 0; i < cosines.size(); ++i) {
      if (is_candidate(i) && is_right(i)) best = std::max(best, cosines[i]);
    }
    for (size_t i = 0; i < cosines.size(); ++i) {
      if (!is_candidate(i)) continue;
      ++(is_right(i) ? right : wrong);
      rank += !is_right(i) && cosines[i] >= best - kTie ? 1 : 0;
    }
    if (right == 0) return;
    queries_ += 1;
    first_ += rank <= 1 ? 1 : 0;
    first_ten_ += rank <= 10 ? 1 : 0;
    reciprocals_ += 1 / rank;
    by_chance_ += right / (right + wrong);
  }

  double queries() const { return queries_; }

  void score(Score& score) const {
    score.metrics = {
        {"recall_at_1", first_ / queries_}, {"recall_at_10", first_ten_ / queries_}, {"mrr", reciprocals_ / queries_}};
    score.main_metric = "mrr";
    score.baseline_name = "a random choice";
    score.baseline = {{"recall_at_1", by_chance_ / queries_}};
  }

 private:
  double queries_ = 0, first_ = 0, first_ten_ = 0, reciprocals_ = 0, by_chance_ = 0;
};

// From 1, with the mean rank for equal values.
std::vector<double> ranks_of(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  ranks.reserve(values.size());
  for (const double value : values) {
    const auto equal = std::ranges::equal_range(sorted, value);
    ranks.push_back(static_cast<double>((equal.begin() - sorted.begin()) + (equal.end() - sorted.begin()) + 1) / 2);
  }
  return ranks;
}

}  // namespace

void score_retrieval(const std::vector<Embedded>& rows, Score& score) {
  std::map<double, size_t> positions;  // of the documents, by identity
  Vectors queries;
  Vectors documents;
  std::vector<double> copies;
  std::map<double, std::set<size_t>> answers;  // by the query's identity
  for (const Embedded& row : rows) {
    queries.push_back(row.texts[0].unit_vector);
    for (const auto& [identity, vector] : std::span(row.texts).subspan(1)) {
      if (positions.emplace(identity, documents.size()).second) documents.push_back(vector);
      copies.resize(documents.size());
      ++copies[positions[identity]];
    }
    answers[row.texts[0].identity].insert(positions[row.texts[1].identity]);
  }
  Ranks ranks;
  double loss = 0;
  for_each_query(queries, documents, [&](int64_t query, std::span<const float> cosines) {
    const std::set<size_t>& right = answers[rows[query].texts[0].identity];
    ranks.add(cosines, [&](size_t i) { return right.contains(i); }, [](size_t) { return true; });
    double total = 0;
    for (size_t i = 0; i < cosines.size(); ++i) total += copies[i] * std::exp(kSimilarityScale * cosines[i]);
    loss += std::log(total) - kSimilarityScale * cosines[positions[rows[query].texts[1].identity]];
  });
  score.loss = loss / static_cast<double>(rows.size());
  ranks.score(score);
}

void score_neighbours(const std::vector<Embedded>& rows, Score& score) {
  Vectors texts;
  for (const Embedded& row : rows) texts.push_back(row.texts[0].unit_vector);
  Ranks ranks;
  double loss = 0;
  for_each_query(texts, texts, [&](int64_t query, std::span<const float> cosines) {
    const auto is_right = [&](size_t i) { return rows[i].target == rows[query].target; };
    const auto is_other = [&](size_t i) { return std::cmp_not_equal(i, query); };
    ranks.add(cosines, is_right, is_other);
    double total = 0, right = 0, count = 0;
    for (size_t i = 0; i < cosines.size(); ++i) {
      total += is_other(i) ? std::exp(kSimilarityScale * cosines[i]) : 0;
      right += is_other(i) && is_right(i) ? kSimilarityScale * cosines[i] : 0;
      count += is_other(i) && is_right(i) ? 1 : 0;
    }
    loss += count > 0 ? std::log(total) - right / count : 0;
  });
  if (ranks.queries() == 0)
    reject("no two of the texts have the same label, so there is nothing to retrieve; give more rows");
  score.loss = loss / ranks.queries();
  ranks.score(score);
}

void score_similarity(const std::vector<Embedded>& rows, Score& score) {
  std::vector<double> cosines;
  std::vector<double> scores;
  for (const Embedded& row : rows) {
    const auto first = row.texts[0].unit_vector;
    cosines.push_back(std::inner_product(first.begin(), first.end(), row.texts[1].unit_vector.begin(), 0.0));
    scores.push_back(row.target);
  }
  const std::vector<double> a = ranks_of(cosines);
  const std::vector<double> b = ranks_of(scores);
  const double mean = static_cast<double>(rows.size() + 1) / 2;
  double together = 0, first = 0, second = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    together += (a[i] - mean) * (b[i] - mean);
    first += (a[i] - mean) * (a[i] - mean);
    second += (b[i] - mean) * (b[i] - mean);
  }
  score.metrics = {{"spearman", first * second > 0 ? together / std::sqrt(first * second) : 0}};
  score.main_metric = "spearman";
  score.baseline_name = "a random order";
  score.baseline = {{"spearman", 0}};
}

}  // namespace burnish::tasks
