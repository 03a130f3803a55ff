#pragma once

#include "data/audio/augmentation.h"
#include "feed/inputs.h"

namespace burnish::feed {

/// The table's first column that holds or names recordings, as a column of them. Absent if there is none, or if the
/// model's input is something else: an array of the data, tokens, or a few numbers.
std::optional<data::Column> recordings_for(const data::Table& table, const Request& request);

/// A column of recordings, and the length of each at one rate. Copies are cheap.
class Recordings {
 public:
  /// Reads every header, and notes what has to be converted.
  Recordings(data::Column column, int64_t rate, const Request& request);

  const data::Column& column() const { return column_; }
  int64_t rate() const { return rate_; }
  data::SoundSource source(int64_t row) const { return column_.as<data::Audio>()->at(row); }
  int64_t length(int64_t row) const { return (*lengths_)[row]; }

  /// The rows that are longer than so many samples.
  std::vector<int64_t> longer_than(int64_t samples) const;

  /// "\"a.wav\" (31.2 s) and 2 more".
  std::string listed(const std::vector<int64_t>& rows) const;

  /// With no collators yet.
  Loader loader(const data::Table& table) const;

 private:
  data::Column column_;
  int64_t rate_;
  std::shared_ptr<const std::vector<int64_t>> lengths_;
};

/// At least `length`, and at most a quarter more. Each length compiles a plan of its own, so few are used.
int64_t bucket_of(int64_t length);

/// Makes a model's inputs from clips: the features, and a mask if it takes one.
class AudioInputs {
 public:
  /// Settles the recipe's features. Rejects a model with any other input.
  AudioInputs(const data::Table& table, const Request& request, InputRecipe& recipe);

  const data::AudioFeatures& features() const { return features_; }

  /// Among the inputs. Absent if the model takes no mask.
  std::optional<size_t> mask_position() const { return mask_; }

  /// The positions that a clip of so many samples takes by itself.
  int64_t positions_of(int64_t samples) const;

  /// Each clip fits the model. Only in training is one padded that would be better left as it is.
  void collate(std::span<data::Sound> clips, const std::optional<Augmentation>& augmentation, Batch& batch) const;

  /// A sample is a recording's first window of at most `most_samples`.
  Loader loader(const data::Table& table, const Recordings& recordings, int64_t most_samples) const;

 private:
  std::vector<importer::Port> ports_;
  size_t position_ = 0;
  std::optional<size_t> mask_;
  data::AudioFeatures features_;
  data::AudioAugmentations augmentations_;
  int64_t fixed_batch_;
  int threads_;
};

/// Rejects the options for images.
void require_no_image_options(const data::Table& table);

/// Each recording is a sample. Rejects those that are too long for the model.
Loader load_audio_inputs(const data::Table& table, const data::Column& column, const Request& request,
                         InputRecipe& recipe);

}  // namespace burnish::feed
