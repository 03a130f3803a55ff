#pragma once

#include "tasks/segment/coding.h"
#include "tasks/task.h"

// These take masks of classes.
namespace burnish::tasks {

/// The mask as its data set would store it.
Drawing stored_mask(const data::Mask& mask, const MaskCoding& coding);

/// The picture, tinted with each class's colour but the first's. Void is white. The mask may be of another size.
data::Picture overlaid(const data::Picture& picture, const data::Mask& mask, const MaskCoding& coding);

}  // namespace burnish::tasks
