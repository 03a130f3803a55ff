#include "tasks/supervised/ranking.h"

#include <algorithm>

namespace burnish::tasks {

// A record is the query's identity, the score, and whether the candidate is relevant.
void add_candidate(Tally& tally, std::string_view query, double score, bool is_relevant) {
  tally.records.insert(tally.records.end(), {identity_of(query), score, is_relevant ? 1.0 : 0.0});
}

void score_ranking(const Tally& tally, Score& score) {
  struct Candidates {
    std::vector<double> relevant, others;
  };
  std::map<double, Candidates> by_query;
  for (size_t i = 0; i < tally.records.size(); i += 3) {
    Candidates& candidates = by_query[tally.records[i]];
    (tally.records[i + 2] != 0 ? candidates.relevant : candidates.others).push_back(tally.records[i + 1]);
  }
  double queries = 0, reciprocals = 0;
  int64_t ranked = 0;
  for (const auto& [query, candidates] : by_query) {
    if (candidates.relevant.empty() || candidates.others.empty()) continue;
    const double best = std::ranges::max(candidates.relevant);
    const auto ahead = std::ranges::count_if(candidates.others, [&](double other) { return !(other < best); });
    reciprocals += 1 / static_cast<double>(1 + ahead);
    queries += 1;
    ranked += std::ssize(candidates.relevant) + std::ssize(candidates.others);
  }
  if (2 * ranked <= score.samples) return;
  score.metrics["mrr"] = reciprocals / queries;
  score.main_metric = "mrr";
}

}  // namespace burnish::tasks
