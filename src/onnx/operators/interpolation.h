#pragma once

#include "graph/node.h"

// Reading an image at coordinates that are themselves computed, with derivatives for both.
namespace burnish::importer {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };

/// What lies beyond the edge: zeros, the edge's element, or the image mirrored at its outer edge or last centre.
enum class Beyond : uint8_t { Zeros, Edge, MirrorAtEdge, MirrorAtCentre };

/// The terms whose sum is the interpolated value, one for each neighbour, as [points..., channels].
/// `images` is [batch, channels, spatial...]. The int64 `samples` say which image each point reads, and there is a
/// coordinate for each spatial axis, with whole numbers at the elements' centres. These all broadcast together.
ir::Values interpolation_terms(const ir::Value& images, const ir::Value& samples, const ir::Values& coordinates,
                               Interpolation method, Beyond beyond);

ir::Value interpolate(const ir::Value& images, const ir::Value& samples, const ir::Values& coordinates,
                      Interpolation method, Beyond beyond);

}  // namespace burnish::importer
