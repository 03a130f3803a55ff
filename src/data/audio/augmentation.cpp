#include "data/audio/augmentation.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace burnish::data {
namespace {

double amplitude_of(double decibels) { return std::pow(10, decibels / 20); }

// From 0 to `most`.
int64_t drawn_count(int64_t most, Draws& draws) {
  return static_cast<int64_t>(draws.between(0, static_cast<double>(most + 1)));
}

void shift_by(Sound& sound, int64_t delay) {
  if (delay > 0) std::fill(sound.begin(), std::shift_right(sound.begin(), sound.end(), delay), 0);
  if (delay < 0) std::fill(std::shift_left(sound.begin(), sound.end(), -delay), sound.end(), 0);
}

void add_white_noise(Sound& sound, double decibels_below, Draws& draws) {
  double power = 0;
  for (const double sample : sound) power += sample * sample / static_cast<double>(sound.size());
  const double peak = std::sqrt(3 * power) * amplitude_of(-decibels_below);  // uniform noise has a third of its square
  for (float& sample : sound) sample += static_cast<float>(draws.between(-peak, peak));
}

}  // namespace

AudioAugmentations AudioAugmentations::named(const std::vector<std::string>& names) {
  AudioAugmentations result;
  for (const std::string& name : names) {
    bool* flag = name == "gain"    ? &result.gain
                 : name == "shift" ? &result.shift
                 : name == "noise" ? &result.noise
                 : name == "mask"  ? &result.mask
                                   : nullptr;
    if (flag == nullptr) reject("sound has no augmentation named '{}'; it has gain, shift, noise and mask", name);
    *flag = true;
  }
  return result;
}

void AudioAugmentations::change(Sound& sound, int64_t rate, Draws& draws) const {
  if (shift) {
    const int64_t most = std::min(rate / 10, std::ssize(sound) / 20);
    shift_by(sound, drawn_count(2 * most, draws) - most);
  }
  if (gain) {
    const auto factor = static_cast<float>(amplitude_of(draws.between(-6, 6)));
    for (float& sample : sound) sample *= factor;
  }
  if (noise) add_white_noise(sound, draws.between(10, 40), draws);
}

void AudioAugmentations::hide(float* values, const AudioFeatures& features, int64_t filled, int64_t length,
                              Draws& draws) const {
  constexpr int kMasksEach = 2;
  if (!mask) return;
  const int64_t width = element_count(features.shape_for(1));
  const auto at = [&](int64_t position, int64_t band) -> float& {
    return values[features.kind == AudioFeatures::Kind::Whisper ? band * length + position : position * width + band];
  };
  const auto clear = [&](int64_t first_position, int64_t positions, int64_t first_band, int64_t bands) {
    for (int64_t i = 0; i < positions * bands; ++i) at(first_position + i / bands, first_band + i % bands) = 0;
  };
  for (int i = 0; i < kMasksEach; ++i) {
    const int64_t positions = drawn_count(std::min(filled / 10, features.positions_of(features.rate / 5)), draws);
    clear(drawn_count(filled - positions, draws), positions, 0, width);
    const int64_t bands = drawn_count(width / 8, draws);
    clear(0, filled, drawn_count(width - bands, draws), bands);
  }
}

}  // namespace burnish::data
