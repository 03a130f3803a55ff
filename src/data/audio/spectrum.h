#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace burnish::data {

/// Triangular filters over the bins of a power spectrum.
class MelBank {
 public:
  /// librosa's: Slaney's scale from 0 Hz to half the rate, and filters of equal area.
  static MelBank slaney(int64_t bands, int64_t fft_length, int64_t rate);

  /// Kaldi's: from 20 Hz, and triangular on the mel scale.
  static MelBank kaldi(int64_t bands, int64_t fft_length, int64_t rate);

  /// Writes a frame of `fft_length` samples, which start as zeros.
  using FrameSource = std::function<void(int64_t frame, std::span<double> samples)>;

  /// The power in each band of each frame, as [frames, bands].
  std::vector<double> powers(int64_t frames, const FrameSource& source) const;

 private:
  struct Filter {
    int64_t first_bin = 0;
    std::vector<double> weights;
  };

  MelBank(int64_t bands, int64_t fft_length, const std::function<double(int64_t band, int64_t bin)>& weight);

  int64_t fft_length_;
  std::vector<Filter> filters_;
};

}  // namespace burnish::data
