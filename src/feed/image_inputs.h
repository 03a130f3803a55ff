#pragma once

#include "feed/inputs.h"

namespace burnish::feed {

/// A column's pictures, if this input takes it so: a folder's, the files that a column names, or with any option for
/// images or a recipe for them, a uint8 array.
std::optional<data::Images> images_for(const importer::Port& port, const data::Column& column, const data::Table& table,
                                       const InputRecipe& recipe);

/// Adds the collator that decodes, places and normalises the pictures for the input at `position`.
void add_image_input(Loader& loader, size_t position, const data::Column& column, const data::Images& images,
                     const Request& request, InputRecipe& recipe);

/// The factor by which the graph first multiplies its input, where that is small enough to be for pixels of 0 to 255.
std::optional<double> pixel_factor(const model::Network& network);

/// Moves a target that has a value for each pixel as its pictures were moved, by nearest neighbour. The height and the
/// width are at `first_axis` and the next. Padding gets `filler`.
Array placed_like_pictures(const Array& target, int64_t first_axis, double filler, Batch& batch);

}  // namespace burnish::feed
