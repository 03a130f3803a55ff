#pragma once

#include "feed/audio_inputs.h"

namespace burnish::tasks {

/// In seconds.
struct Segment {
  double start = 0, end = 0;
};

/// Where each recording is active: from a column of lists of `start` and `end`, or of labels for whole recordings.
/// Rejects every row that cannot be read so.
std::function<std::vector<Segment>(int64_t row)> read_segments(const data::Column& column,
                                                               const feed::Recordings& recordings);

}  // namespace burnish::tasks
