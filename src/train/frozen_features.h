#pragma once

#include "train/backbone.h"

namespace burnish::train {

/// A loader that gives these samples' features in the place of their inputs. The features are computed now, and spooled
/// with the targets, so memory does not grow with the data. Absent if a target's shape varies, or the disk has no room.
std::optional<feed::Loader> with_frozen_features(const feed::Loader& loader, std::vector<int64_t> samples,
                                                 const Backbone& backbone);

}  // namespace burnish::train
