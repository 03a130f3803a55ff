#pragma once

#include "tasks/segment/census.h"

namespace burnish::tasks {

/// Which of a mask's values stands for which class.
struct MaskCoding {
  /// For each class.
  std::vector<int32_t> values;

  /// Of the pixels that count for nothing.
  std::vector<int32_t> voids;

  /// A value is first taken to 0 or 255.
  bool sharpens = false;

  /// Each class has its own number.
  static MaskCoding of_indices(int64_t classes);

  /// With the classes that the masks themselves show.
  static MaskCoding counted_in(const MaskCensus& census);

  /// For this many classes. Absent if the masks have others.
  static std::optional<MaskCoding> fitted_to(const MaskCensus& census, int64_t classes);

  /// From a recipe's settings. Absent if they have none for this many classes.
  static std::optional<MaskCoding> recorded_in(const std::map<std::string, std::string>& settings, int64_t classes);
  void record_in(std::map<std::string, std::string>& settings) const;

  int64_t classes() const { return std::ssize(values); }
  bool is_indices() const { return values == of_indices(classes()).values; }

  /// The same classes, for other masks: of two, the second may be 1 or 255 in each data set. Rejects a value that is
  /// no class, with `advice`.
  MaskCoding for_masks(const MaskCensus& census, const PictureColumn& masks, std::string_view advice) const;

  /// The class, or kIgnoredLabel. Absent for a value that is neither.
  std::optional<int32_t> class_of(int32_t value) const;

  /// The mask with classes in the place of values.
  data::Mask classes_in(data::Mask mask) const;
};

}  // namespace burnish::tasks
