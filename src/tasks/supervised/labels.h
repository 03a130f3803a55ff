#pragma once

#include "data/column.h"

// Labels are names: words, or numbers that need not count from 0.
namespace burnish::tasks {

/// The different labels in some data: trimmed, and in Unicode's composed form.
struct LabelSet {
  /// In the order of their values if all are numbers, and else of their bytes.
  std::vector<std::string> names;

  static LabelSet in(const data::Column& column);
  static LabelSet of(std::vector<std::string> labels);

  /// True if all are whole numbers from 0 to below `count`.
  bool are_indices_below(int64_t count) const;

  /// "["a", "b"] and more".
  std::string listed() const;
};

/// A model's classes.
struct Classes {
  int64_t count = 0;
  std::vector<std::string> names;  // empty where they only have numbers

  /// The class of each label. One that is a name matches that; then a number of the same value, then a name in another
  /// letter case. A whole number is an index, unless the names are numbers too.
  std::function<std::optional<int64_t>(const std::string& label)> matcher() const;

  /// The labels as int64 indices, with kIgnoredLabel kept. Where there are several for each sample, 255 marks void
  /// pixels; but between two classes, masks of only 0 and 255 mean 0 and 1. Rejects a label that is no class, with
  /// `advice`.
  data::Dense indices_of(const data::Column& column, std::string_view advice) const;
};

std::string canonical_label(std::string_view text);

/// True if the column has more than one label for each sample.
bool is_per_position(const data::Column& column);

}  // namespace burnish::tasks
