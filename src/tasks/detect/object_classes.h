#pragma once

#include "tasks/job.h"

namespace burnish::tasks {

/// A detector's classes, and how the data's labels become them.
struct ObjectClasses {
  int64_t count = 0;
  std::vector<std::string> names;  // empty where they have none

  /// As the model's metadata or its config.json name them.
  static ObjectClasses of_model(const Job& job, int64_t count);

  /// Those that the job's options ask for, from a column of boxes.
  static ObjectClasses asked_for(const Job& job, const data::Column& column);

  /// Classes with no names take a column's, if it has as many. True if they did.
  bool adopt_names(const data::Column& column);

  /// For each of these, the same class among `old`, or -1.
  std::vector<int64_t> places_among(const ObjectClasses& old) const;

  /// The class of each of the column's labels. Rejects a label that has a box and no class.
  std::vector<int64_t> classes_of_labels(const data::Column& column, std::string_view advice) const;

  /// Rewrites all that the metadata says of the classes.
  void replace_in(model::Network& network) const;

  /// True if a mirror would make one class look like another, as it does "left" and "right".
  bool has_mirror_images() const;
};

}  // namespace burnish::tasks
