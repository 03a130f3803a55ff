#include "data/image/image_feed.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <random>

namespace burnish::data {
namespace {

constexpr int64_t kLevels = 256;

// Numbers from 0 to 1 that depend only on the seed, the epoch and the row.
class Draws {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): it is seeded in the body
  Draws(const Augmentation& augmentation, uint64_t row) {
    const auto epoch = static_cast<uint64_t>(augmentation.epoch);
    std::seed_seq words{augmentation.seed, augmentation.seed >> 32, epoch, row, row >> 32};
    random_.seed(words);
  }

  // Spelled out, because the standard distributions differ between libraries.
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() >> 11) * 0x1p-53;
  }

 private:
  std::mt19937_64 random_;
};

using Placement = std::pair<Scaling, Scaling>;  // vertical, horizontal

Placement middle_of(const Picture& picture, const Preparation& preparation) {
  const int64_t shorter = std::min(picture.height, picture.width);
  const auto along = [&](int64_t length, int64_t stretched, int64_t kept) {
    const int64_t scaled =
        preparation.shorter_side > 0 ? std::max(kept, preparation.shorter_side * length / shorter) : stretched;
    const double margin = static_cast<double>(scaled - kept) / 2;
    return Scaling{0, length, scaled, preparation.rounds_margin_down ? (scaled - kept) / 2 : std::llrint(margin), kept};
  };
  return {along(picture.height, preparation.stretched_height, preparation.height),
          along(picture.width, preparation.stretched_width, preparation.width)};
}

// From half of the area to all of it, and up to a third wider or taller than the model's images.
Placement random_part_of(const Picture& picture, const Preparation& preparation, Draws& draws) {
  const double area = static_cast<double>(picture.height * picture.width) * draws.between(0.5, 1);
  const double aspect = static_cast<double>(preparation.width) / static_cast<double>(preparation.height) *
                        std::pow(4.0 / 3, draws.between(-1, 1));
  const auto along = [&](int64_t length, double wanted, int64_t kept) {
    const int64_t taken = std::clamp<int64_t>(std::llround(wanted), 1, length);
    const auto begin = static_cast<int64_t>(draws.between(0, static_cast<double>(length - taken + 1)));
    return Scaling{begin, taken, kept, 0, kept};
  };
  return {along(picture.height, std::sqrt(area / aspect), preparation.height),
          along(picture.width, std::sqrt(area * aspect), preparation.width)};
}

}  // namespace

ImageFeed::ImageFeed(const Column& column, Preparation preparation, DType dtype, bool is_channels_last, int threads)
    : picture_(column.picture),
      preparation_(std::move(preparation)),
      dtype_(dtype),
      is_channels_last_(is_channels_last),
      threads_(std::max(threads, 1)) {
  for (int64_t i = 0; i < preparation_.channels * kLevels; ++i) {
    const double level = static_cast<double>(i % kLevels) * preparation_.scale;
    levels_.push_back(
        static_cast<float>((level - preparation_.mean[i / kLevels]) / preparation_.deviation[i / kLevels]));
  }
}

void ImageFeed::prepare(int64_t row, const std::optional<Augmentation>& augmentation, float* values) const {
  const int64_t channels = preparation_.channels, height = preparation_.height, width = preparation_.width;
  Picture picture = picture_(row);
  if (picture.channels > channels) picture = in_grey(picture);
  Placement placement = middle_of(picture, preparation_);
  bool mirrors = false;
  if (augmentation && augments()) {
    Draws draws(*augmentation, row);
    mirrors = draws.between(0, 1) < 0.5 && preparation_.flips;
    if (preparation_.crops) placement = random_part_of(picture, preparation_, draws);
  }
  picture = resized(picture, placement.first, placement.second, preparation_.filter);

  const int64_t step = is_channels_last_ ? channels : 1;
  for (int64_t c = 0; c < channels; ++c) {
    const float* levels = &levels_[c * kLevels];
    float* plane = values + (preparation_.is_bgr ? channels - 1 - c : c) * (is_channels_last_ ? 1 : height * width);
    for (int64_t y = 0; y < height; ++y) {
      const uint8_t* pixels = picture.row(y) + c % picture.channels;
      for (int64_t x = 0; x < width; ++x) {
        plane[(y * width + (mirrors ? width - 1 - x : x)) * step] = levels[pixels[x * picture.channels]];
      }
    }
  }
}

Array ImageFeed::gather(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  const int64_t count = std::ssize(rows);
  Shape shape{count, preparation_.height, preparation_.width};
  shape.insert(is_channels_last_ ? shape.end() : shape.begin() + 1, preparation_.channels);
  const Array values = values_.take({DType::Float32, shape});
  const int64_t parts = std::min<int64_t>(threads_, count);
  const auto prepare_part = [&](int64_t part) {
    for (int64_t i = part; i < count; i += parts) {
      prepare(rows[i], augmentation, values.data<float>() + i * (values.size() / count));
    }
  };
  // These are not the step's threads, which are busy when this runs ahead of them.
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part) others.push_back(std::async(std::launch::async, prepare_part, part));
  prepare_part(0);
  for (std::future<void>& other : others) other.get();
  return converted_.convert(values, dtype_);
}

std::optional<Column> as_pictures(const Column& column) {
  Shape shape = column.type.shape;
  if (shape.size() == 3) shape.push_back(1);
  if (!column.unreadable.empty() || column.type.dtype != DType::UInt8 || shape.size() != 4) return std::nullopt;
  const bool is_planar = shape[3] != 1 && shape[3] != 3;
  if (is_planar) shape = permuted(shape, {0, 2, 3, 1});
  if ((shape[3] != 1 && shape[3] != 3) || column.type.size() == 0) return std::nullopt;
  Column pictures = column;
  pictures.picture = [=](int64_t row) {
    Picture picture(shape[1], shape[2], shape[3]);
    column.read(row, 1, reinterpret_cast<std::byte*>(picture.pixels.data()));
    if (!is_planar) return picture;
    const std::vector<uint8_t> planes = picture.pixels;
    const int64_t area = shape[1] * shape[2];
    for (int64_t i = 0; i < std::ssize(planes); ++i) picture.pixels[i % area * shape[3] + i / area] = planes[i];
    return picture;
  };
  return pictures;
}

}  // namespace burnish::data
