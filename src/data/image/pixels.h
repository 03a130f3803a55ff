#pragma once

#include "data/image/placement.h"

// These fill the whole of a placement's canvas. Several threads may call them at once.
namespace burnish::data {

enum class PixelLayout { ChannelsFirst, ChannelsLast };

/// `values` has room for the canvas in each of the preparation's channels.
void write_picture(const Picture& picture, const Placement& placement, const Preparation& preparation,
                   PixelLayout layout, float* values);

/// By nearest neighbour, so it makes no new label. The mask has the picture's size.
void write_mask(const Mask& mask, const Placement& placement, int32_t padding, int32_t* labels);

}  // namespace burnish::data
