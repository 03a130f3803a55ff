#pragma once

#include "feed/inputs.h"

namespace burnish::tasks {

/// Pictures of one line of text each, for a recogniser that takes any width.
struct TextLines {
  feed::Loader loader;

  /// The width at which a line is fed by itself.
  std::function<int64_t(int64_t row)> width_of;

  /// Each is scaled to the model's height, and padded on the right. Where the model's files do not say otherwise, its
  /// pixels are prepared as PaddleOCR's are.
  static TextLines load(const data::Table& table, const feed::Request& request, feed::InputRecipe& recipe);
};

}  // namespace burnish::tasks
