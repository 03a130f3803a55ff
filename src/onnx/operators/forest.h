#pragma once

#include "graph/node.h"

namespace burnish::importer {

/// Decision trees whose leaves vote for targets, however an operator lists them.
struct Forest {
  /// These two are in the order of their numbers in TreeEnsemble.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  /// The position of a fork, or of a leaf.
  struct Branch {
    int64_t next;
    bool is_leaf;
  };

  struct Fork {
    int64_t feature;
    Test test;
    double threshold;
    bool passes_missing;
    Branch yes, no;
    std::vector<double> members;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  std::vector<Branch> roots;
  std::vector<Fork> forks;
  std::vector<std::vector<Vote>> leaves;
  int64_t targets = 1;
  Aggregate aggregate = Aggregate::Sum;
};

/// [samples, features] -> float64 [samples, targets]. A target with no vote has zero. Rejects a malformed forest.
ir::Value forest_scores(Forest forest, const ir::Value& features);

}  // namespace burnish::importer
