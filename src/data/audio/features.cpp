#include "data/audio/features.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/errors.h"
#include "data/audio/spectrum.h"

namespace burnish::data {
namespace {

using Normalization = AudioFeatures::Normalization;

constexpr double kVarianceSlack = 1e-7;  // Transformers'

// Of `count` values, `step` apart. `slack` is added to the variance.
void normalize_values(float* values, int64_t count, int64_t step, Normalization normalization, double slack) {
  if (normalization == Normalization::None) return;
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i * step];
  const double mean = sum / static_cast<double>(count);
  for (int64_t i = 0; i < count; ++i) squares += (values[i * step] - mean) * (values[i * step] - mean);
  const int64_t divisor = std::max<int64_t>(count - (normalization == Normalization::SampleVariance ? 1 : 0), 1);
  const double deviation =
      normalization == Normalization::Mean ? 1 : std::sqrt(squares / static_cast<double>(divisor) + slack);
  for (int64_t i = 0; i < count; ++i) values[i * step] = static_cast<float>((values[i * step] - mean) / deviation);
}

std::vector<double> hann_window(int64_t length, int64_t period, double power = 1) {
  std::vector<double> window(length);
  for (int64_t i = 0; i < length; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(period);
    window[i] = std::pow(0.5 - 0.5 * std::cos(angle), power);
  }
  return window;
}

// The samples are padded with zeros to the full length, and that is reflected at its ends. Frames that see only the
// padding are not computed.
void write_log_mel(std::span<const float> sound, const AudioFeatures& features, int64_t length, float* values) {
  constexpr double kLeastPower = 1e-10, kRange = 8;
  const int64_t last = length * features.hop - 1, half = features.window / 2, bands = features.bands;
  const int64_t frames = std::min(length, ceil_div(std::ssize(sound) + half, features.hop));
  const std::vector<double> window = hann_window(features.window, features.window);
  const auto cut_frame = [&](int64_t frame, std::span<double> samples) {
    for (int64_t i = 0; i < features.window; ++i) {
      const int64_t place = last - std::abs(last - std::abs(frame * features.hop - half + i));
      if (place >= 0 && place < std::ssize(sound)) samples[i] = sound[place] * window[i];
    }
  };
  const std::vector<double> powers = MelBank::slaney(bands, features.window, features.rate).powers(frames, cut_frame);
  const double floor = std::max(std::ranges::max(powers) * std::pow(10, -kRange), kLeastPower);
  const auto level = [&](double power) { return static_cast<float>((std::log10(std::max(power, floor)) + 4) / 4); };
  std::fill_n(values, bands * length, level(0));
  for (int64_t i = 0; i < frames * bands; ++i) values[i % bands * length + i / bands] = level(powers[i]);
}

void write_filter_banks(std::span<const float> sound, const AudioFeatures& features, int64_t length, float* values) {
  constexpr double kPreemphasis = 0.97, kPoveyPower = 0.85;
  const int64_t size = features.window, bands = features.bands;
  const int64_t frames = std::max<int64_t>(std::ssize(sound) - size, 0) / features.hop + 1;
  const std::vector<double> window = hann_window(size, size - 1, features.povey_window ? kPoveyPower : 1);
  const auto cut_frame = [&](int64_t frame, std::span<double> samples) {
    for (int64_t i = 0, first = frame * features.hop; i < size && first + i < std::ssize(sound); ++i)
      samples[i] = sound[first + i] * features.sample_scale;
    const double mean = std::reduce(samples.begin(), samples.end()) / static_cast<double>(size);
    for (int64_t i = size - 1; i >= 0; --i)
      samples[i] = (samples[i] - mean - kPreemphasis * (samples[std::max<int64_t>(i - 1, 0)] - mean)) * window[i];
  };
  const auto fft_length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const std::vector<double> powers = MelBank::kaldi(bands, fft_length, features.rate).powers(frames, cut_frame);
  std::vector<float> logs(powers.size());
  std::ranges::transform(powers, logs.begin(),
                         [](double power) { return std::log(std::max<double>(power, FLT_EPSILON)); });
  // Speech2Text's extractor adds nothing, and would divide silence by zero.
  const double slack = features.normalization == Normalization::SampleVariance ? kVarianceSlack : 1e-12;
  for (int64_t band = 0; band < bands; ++band)
    normalize_values(&logs[band], frames, bands, features.normalization, slack);
  logs.resize(length * features.stacked * bands, static_cast<float>(features.padding_value));
  std::ranges::transform(logs, values, [&](float value) { return (value - features.mean) / features.deviation; });
}

}  // namespace

int64_t AudioFeatures::positions_of(int64_t samples) const {
  if (kind == Kind::Waveform) return std::max<int64_t>(samples, 1);
  if (kind == Kind::Whisper) return std::max<int64_t>(ceil_div(samples, hop), 1);
  return std::max<int64_t>((std::max<int64_t>(samples - window, 0) / hop + 1) / stacked, 1);
}

std::optional<int64_t> AudioFeatures::most_samples() const {
  if (positions == 0) return std::nullopt;
  if (kind == Kind::Waveform) return positions;
  return positions * stacked * hop + (kind == Kind::Whisper ? 0 : window - 1);
}

Shape AudioFeatures::shape_for(int64_t length) const {
  return kind == Kind::Waveform  ? Shape{length}
         : kind == Kind::Whisper ? Shape{bands, length}
                                 : Shape{length, bands * stacked};
}

std::string AudioFeatures::describe() const {
  const char* normalized = normalization == Normalization::None ? "" : ", normalised clip by clip";
  if (kind == Kind::Waveform) return fmt::format("the waveform at {} Hz{}", rate, normalized);
  return fmt::format("{} of {} bands at {} Hz{}",
                     kind == Kind::Whisper ? "Whisper's log-mel spectrogram" : "Kaldi's filter banks", bands, rate,
                     normalized);
}

void write_features(std::span<const float> sound, const AudioFeatures& features, int64_t length, float* values) {
  if (features.positions_of(std::ssize(sound)) > length) fail("a clip does not fit {} positions", length);
  if (features.kind == AudioFeatures::Kind::Whisper) return write_log_mel(sound, features, length, values);
  if (features.kind == AudioFeatures::Kind::Kaldi) return write_filter_banks(sound, features, length, values);
  std::fill(std::ranges::copy(sound, values).out, values + length, 0);
  normalize_values(values, std::ssize(sound), 1, features.normalization, kVarianceSlack);
}

}  // namespace burnish::data
