#pragma once

#include "data/image/pixels.h"
#include "tasks/job.h"
#include "tasks/pixels/picture_column.h"

// What segment and restore share: a model that takes one picture, and gives numbers for each of its pixels.
namespace burnish::tasks {

struct PictureInput {
  int64_t channels = -1;
  data::Size size;  // -1 where a length is free
  data::PixelLayout layout = data::PixelLayout::ChannelsFirst;
  DType dtype = DType::Float32;

  /// Absent unless the model's only input takes pictures.
  static std::optional<PictureInput> of(const importer::ModelFile& file);

  Shape shape_for(int64_t samples, data::Size canvas) const;
};

/// A job's model and pictures.
struct PictureJob {
  Job& job;
  PictureInput input;
  PictureColumn pictures;

  /// It has no canvas if nothing gives a size.
  data::ResolvedPreparation resolved;

  /// Absent unless the model takes pictures, and the data has some.
  static std::optional<PictureJob> of(Job& job);

  /// The same, but rejects those, and options that do not apply. `data` says what the task's data looks like.
  static PictureJob required(Job& job, std::string_view data);

  /// The graph of the output, for a picture of this size. Absent if the model cannot take that.
  ir::Value output_for(data::Size size) const;

  /// The same for a size that most models take, which is `trial_size`.
  ir::Value trial_output() const { return output_for(trial_size()); }
  data::Size trial_size() const;

  /// The axis of an output's channels: 1, 3, or 0 if it has none.
  int64_t channel_axis(const ir::Value& output) const;
};

/// As [N,H,W,C], in at least float32.
ir::Value with_channels_last(const ir::Value& output, int64_t channel_axis);

/// The job's target, if that is a column of pictures; else a column of pictures that has one of these names.
const data::Column* picture_target(const Job& job, std::initializer_list<std::string_view> names);

/// A warm-up, a cosine schedule, and a rate for each layer. An export has lost its batch norms, and may be untrained or
/// trained, so no one rate suits them all.
TrainingDefaults pixel_training_defaults(const model::Network& network);

}  // namespace burnish::tasks
