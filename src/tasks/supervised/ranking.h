#pragma once

#include "tasks/task.h"

// A reranker scores pairs of a query and a candidate. What counts is how it orders each query's candidates.
namespace burnish::tasks {

void add_candidate(Tally& tally, std::string_view query, double score, bool is_relevant);

/// Adds `mrr` as the main metric, if most candidates are of queries that have both relevant and other ones. Only those
/// queries count, and a tie counts against the relevant candidate.
void score_ranking(const Tally& tally, Score& score);

}  // namespace burnish::tasks
