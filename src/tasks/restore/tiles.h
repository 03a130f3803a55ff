#pragma once

#include "tasks/pixels/picture_model.h"

namespace burnish::tasks {

/// How a model turns a picture into another.
struct Restorer {
  PictureInput input;
  data::Preparation preparation;
  int64_t batch = 1;  // the least that the model takes

  std::vector<std::string> outputs;
  int64_t channel_axis = 1, channels = 3;

  /// The output's sides are so many times the input's, which must be multiples of `multiple`.
  int64_t scale = 1, multiple = 1;

  /// The output is from 0 to 1, and not in the input's own range.
  bool gives_shares = false;

  /// The output as [N,H,W,C], from 0 to 1, with red first.
  ir::Value restored(const model::Trace& model, const ir::Values& inputs) const;

  /// The whole picture's, in the picture's own depth. A large one goes through in tiles that overlap. Absent if the
  /// model gives NaN.
  std::optional<data::Picture> restore(const model::Session& session, const data::Picture& picture) const;
};

/// The part of a picture from this corner on, at its own scale. Where the picture ends, the canvas is padded.
data::Placement window_on(data::Size picture, int64_t top, int64_t left, data::Size canvas);

}  // namespace burnish::tasks
