#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "burnish/dataset_options.h"
#include "core/shape.h"

namespace burnish::data {

class Setting;

/// How sound becomes the numbers that a model takes, as one of Transformers' feature extractors makes them. Tuned
/// models store it, so a change to what a field means needs a new version of its JSON.
struct AudioFeatures {
  enum class Kind {
    Waveform,  // [samples]
    Whisper,   // log-mel, as [bands, frames]
    Kaldi,     // log filter banks, as [frames, bands]
  };

  /// Of each clip by itself: all of a waveform, or each band.
  enum class Normalization { None, Mean, Variance, SampleVariance };

  Kind kind = Kind::Waveform;
  int64_t rate = 16000;
  Normalization normalization = Normalization::None;

  /// A position is a sample of a waveform, and else a frame. Zero if the model takes any number of them.
  int64_t positions = 0;

  int64_t bands = 0, window = 0, hop = 0;

  // The rest are for Kaldi's.
  bool povey_window = true;  // or else Hann's
  double sample_scale = 1;
  double mean = 0, deviation = 1;  // these come last, and apply to padding too
  int64_t stacked = 1;             // frames in one position
  double padding_value = 0;

  /// The positions that so many samples fill, which are at least one.
  int64_t positions_of(int64_t samples) const;

  /// The most samples that fit the model. Absent if it takes any length.
  std::optional<int64_t> most_samples() const;

  /// Of one clip's features, with this many positions.
  Shape shape_for(int64_t length) const;

  /// Such as "Whisper's log-mel spectrogram of 80 bands at 16000 Hz".
  std::string describe() const;
};

std::string to_json(const AudioFeatures& features);
AudioFeatures audio_features_from(const Setting& stored);

/// What a model says about the sound that it takes.
struct AudioModel {
  std::string name, input;
  std::optional<Shape> shape;  // as declared; -1 is free
  std::map<std::string, std::string> metadata;

  /// From a tuned file's recipe.
  std::optional<AudioFeatures> recorded;
};

/// From the recipe; else the preprocessor_config.json beside `options.model`; else the input's shape, with the rate in
/// the options or the metadata. Rejects what those leave open, and features that do not fit the input.
AudioFeatures resolve_audio_features(const AudioModel& model, const DatasetOptions& options);

/// Fills `values`, of `shape_for(length)`, with the features of a clip that fits, and pads them.
void write_features(std::span<const float> sound, const AudioFeatures& features, int64_t length, float* values);

}  // namespace burnish::data
