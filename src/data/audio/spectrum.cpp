#include "data/audio/spectrum.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace burnish::data {
namespace {

// Frames are transformed side by side, which gives the innermost loop something to vectorise.
constexpr int64_t kLanes = 8;

// Stockham's transform, for any length: Whisper's is 400. Element i of lane j is at i * kLanes + j.
class Fourier {
 public:
  explicit Fourier(int64_t length)
      : re(length * kLanes), im(re), length_(length), cosines_(length), sines_(length), next_re_(re), next_im_(re) {
    for (int64_t k = 0; k < length; ++k) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
      cosines_[k] = std::cos(angle);
      sines_[k] = std::sin(angle);
    }
  }

  void transform() {
    for (int64_t left = length_, radix = 2; left > 1; left /= radix) {
      while (left % radix != 0) ++radix;
      pass(left, radix);
      re.swap(next_re_);
      im.swap(next_im_);
    }
  }

  std::vector<double> re, im;

 private:
  void pass(int64_t left, int64_t radix) {
    const int64_t groups = left / radix, step = length_ / left, run = step * kLanes;
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t out = 0; out < radix; ++out) {
        double* __restrict to_re = &next_re_[(radix * group + out) * run];
        double* __restrict to_im = &next_im_[(radix * group + out) * run];
        for (int64_t in = 0; in < radix; ++in) {
          const int64_t place = group + in * groups, turn = place * out % left * step;
          const double c = cosines_[turn], s = sines_[turn];
          const double* __restrict from_re = &re[place * run];
          const double* __restrict from_im = &im[place * run];
          for (int64_t i = 0; i < run; ++i) {
            to_re[i] = (in == 0 ? 0 : to_re[i]) + from_re[i] * c - from_im[i] * s;
            to_im[i] = (in == 0 ? 0 : to_im[i]) + from_re[i] * s + from_im[i] * c;
          }
        }
      }
    }
  }

  int64_t length_;
  std::vector<double> cosines_, sines_, next_re_, next_im_;
};

double triangle(double x, double low, double peak, double high) {
  return std::max(0.0, std::min((x - low) / (peak - low), (high - x) / (high - peak)));
}

double share_of(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

MelBank::MelBank(int64_t bands, int64_t fft_length, const std::function<double(int64_t, int64_t)>& weight)
    : fft_length_(fft_length), filters_(bands) {
  for (int64_t band = 0; band < bands; ++band) {
    Filter& filter = filters_[band];
    for (int64_t bin = 0; bin <= fft_length / 2; ++bin) {
      const double value = weight(band, bin);
      if (value == 0 && !filter.weights.empty()) break;
      if (filter.weights.empty()) filter.first_bin = bin;
      if (value > 0) filter.weights.push_back(value);
    }
  }
}

// The scale is linear up to 1 kHz, which is 15 mels, and then takes 27 mels for a factor of 6.4.
MelBank MelBank::slaney(int64_t bands, int64_t fft_length, int64_t rate) {
  const double log_step = std::log(6.4) / 27, highest = share_of(rate, 2);
  const double top = highest < 1000 ? highest * 3 / 200 : 15 + std::log(highest / 1000) / log_step;
  std::vector<double> edges(bands + 2);
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double mel = top * share_of(i, bands + 1);
    edges[i] = mel < 15 ? mel * 200 / 3 : 1000 * std::exp(log_step * (mel - 15));
  }
  return {bands, fft_length, [&](int64_t band, int64_t bin) {
            return triangle(share_of(bin * rate, fft_length), edges[band], edges[band + 1], edges[band + 2]) * 2 /
                   (edges[band + 2] - edges[band]);
          }};
}

MelBank MelBank::kaldi(int64_t bands, int64_t fft_length, int64_t rate) {
  const auto mel_of = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  std::vector<double> bins(fft_length / 2 + 1);
  for (int64_t bin = 0; bin <= fft_length / 2; ++bin) bins[bin] = mel_of(share_of(bin * rate, fft_length));
  const double bottom = mel_of(20), top = mel_of(share_of(rate, 2));
  const auto edge = [&](int64_t i) { return bottom + (top - bottom) * share_of(i, bands + 1); };
  return {bands, fft_length,
          [&](int64_t band, int64_t bin) { return triangle(bins[bin], edge(band), edge(band + 1), edge(band + 2)); }};
}

std::vector<double> MelBank::powers(int64_t frames, const FrameSource& source) const {
  const auto bands = std::ssize(filters_);
  std::vector<double> result(frames * bands);
  std::vector<double> samples(fft_length_);
  Fourier fourier(fft_length_);
  for (int64_t first = 0; first < frames; first += kLanes) {
    const int64_t lanes = std::min(kLanes, frames - first);
    std::ranges::fill(fourier.re, 0);
    std::ranges::fill(fourier.im, 0);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      std::ranges::fill(samples, 0);
      source(first + lane, samples);
      for (int64_t i = 0; i < fft_length_; ++i) fourier.re[i * kLanes + lane] = samples[i];
    }
    fourier.transform();
    for (int64_t lane = 0; lane < lanes; ++lane) {
      for (int64_t band = 0; band < bands; ++band) {
        double& power = result[(first + lane) * bands + band];
        int64_t place = filters_[band].first_bin * kLanes + lane;
        for (const double weight : filters_[band].weights) {
          power += weight * (fourier.re[place] * fourier.re[place] + fourier.im[place] * fourier.im[place]);
          place += kLanes;
        }
      }
    }
  }
  return result;
}

}  // namespace burnish::data
