#pragma once

#include "data/audio/features.h"
#include "data/audio/sound.h"
#include "data/image/placement.h"

namespace burnish::data {

/// Random changes to a clip, none of which changes its length.
struct AudioAugmentations {
  bool gain = false, shift = false, noise = false, mask = false;

  /// From the values of --augment. Rejects an unknown one.
  static AudioAugmentations named(const std::vector<std::string>& names);

  bool any() const { return gain || shift || noise || mask; }

  /// Gain, shift and noise.
  void change(Sound& sound, int64_t rate, Draws& draws) const;

  /// SpecAugment's masks, on the first `filled` of `length` positions. A waveform gets only those in time.
  void hide(float* values, const AudioFeatures& features, int64_t filled, int64_t length, Draws& draws) const;
};

}  // namespace burnish::data
