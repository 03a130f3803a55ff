#pragma once

#include "tasks/pixels/picture_model.h"
#include "tasks/segment/coding.h"

namespace burnish::tasks {

/// A segmenter's classes, and the masks that they were settled with.
struct MaskClasses {
  MaskCoding coding;
  std::vector<std::string> names;  // the model's, or else the values as text

  /// Absent for a job that only predicts.
  std::optional<MaskCensus> census;

  /// What ends a message about a value that is no class.
  std::string advice;

  /// Reads the masks, gives the model the new last layer that the options ask for, and records the classes in it.
  static MaskClasses settle(const PictureJob& pictures);

  /// How many pixels each class has, in the census.
  std::vector<double> pixel_counts(const MaskCoding& of_census) const;

  /// Why a mirror would turn one class into another. Empty if it would not.
  std::string why_not_flipped() const;
};

}  // namespace burnish::tasks
