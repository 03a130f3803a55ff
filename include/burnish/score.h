#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

/// How well one class is found.
struct ClassScore {
  std::string name;     // its number, where the classes have no names
  int64_t samples = 0;  // that truly have it
  double precision = 0, recall = 0, f1 = 0;

  /// The task's own figures for the class, such as a detector's `ap`. Every class has the same ones.
  std::map<std::string, double> metrics;
};

/// How well a model does its task on some data. It depends on neither the batch size nor the order of the samples.
struct Score {
  /// The mean, as in PyTorch.
  double loss = 0;

  /// From 0 to 1, where the task has a metric of this name.
  std::optional<double> accuracy;

  int64_t samples = 0;

  /// For up to 1,000 classes: how often each true class (the row) was taken for each class. Row-major.
  std::vector<int64_t> confusion;

  std::string task;

  /// The task's, by name. docs/tasks.md lists them.
  std::map<std::string, double> metrics;

  /// The one that early stopping follows.
  std::string main_metric;
  bool lower_is_better = false;

  /// A trivial answer, such as "the commonest class", and what it scores.
  std::string baseline_name;
  std::map<std::string, double> baseline;

  /// In the model's order, for the classes that occur in the data or the predictions.
  std::vector<ClassScore> classes;
};

}  // namespace burnish
