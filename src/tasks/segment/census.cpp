#include "tasks/segment/census.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/errors.h"
#include "feed/loader.h"

namespace burnish::tasks {
namespace {

constexpr size_t kMostValues = 4096;

int32_t grey_of(int32_t value) {
  return value < data::Mask::kColour ? value : std::max({value >> 16 & 0xFF, value >> 8 & 0xFF, value & 0xFF});
}

struct ValueSums {
  double pixels = 0, columns = 0;
};

// Masks are mostly long runs.
std::map<int32_t, ValueSums> sums_in(const data::Mask& mask) {
  std::map<int32_t, ValueSums> sums;
  for (int64_t y = 0; y < mask.height && sums.size() <= kMostValues; ++y) {
    const int32_t* row = &mask.labels[y * mask.width];
    for (int64_t begin = 0, end = 1; begin < mask.width; begin = end++) {
      while (end < mask.width && row[end] == row[begin]) ++end;
      ValueSums& sum = sums[row[begin]];
      sum.pixels += static_cast<double>(end - begin);
      sum.columns += static_cast<double>((end - begin) * (begin + end)) / 2;
    }
  }
  return sums;
}

class CensusTaker {
 public:
  CensusTaker(const PictureColumn& masks, const PictureColumn& images) : masks_(masks), images_(images) {}

  void add(int64_t row) {
    const data::Mask mask = masks_.mask(row);
    if (const data::Size size = images_.size(row); mask.size() != size)
      reject("{}: the mask has {}, but its image, {}, has {}; save both upright and at one size", masks_.place_of(row),
             size_text(mask.size()), images_.place_of(row), size_text(size));
    const std::map<int32_t, ValueSums> sums = sums_in(mask);
    std::map<int32_t, ValueSums> sharp;
    for (const auto& [value, sum] : sums) {
      sharp[sharpened(value)].pixels += sum.pixels;
      sharp[sharpened(value)].columns += sum.columns;
    }
    const std::scoped_lock lock(mutex_);
    count(sums, mask.width, row, stored_);
    count(sharp, mask.width, row, sharp_);
    if (mask.is_lossy) first_lossy_ = std::min(first_lossy_, row);
    for (const auto& [value, sum] : sums) {
      if (3 * value + 2 < std::ssize(mask.palette)) add_colour(value, &mask.palette[3 * value], row);
    }
    if (stored_.values.size() > kMostValues)
      reject(
          "{}: the masks hold more than {} different values, as photos do; save them as PNG, with one for each class",
          masks_.place_of(row), kMostValues);
  }

  MaskCensus finish() const {
    if (is_blurred()) return sharp_;
    if (first_lossy_ != INT64_MAX && !stored_.holds_only({0, kWhiteValue}))
      reject("{}: it is compressed as a photo is, which mixes the classes at their edges; save the masks as PNG",
             masks_.place_of(first_lossy_));
    for (const auto& [index, rows] : colours_) {
      if (rows.size() > 1 && shares_colour(index))
        reject(
            "{}: its palette is in another order than that of {}; save the masks in RGB if their colours are the "
            "classes, or in grey if their indices are",
            masks_.place_of(rows.begin()->second), masks_.place_of(rows.rbegin()->second));
    }
    return stored_;
  }

 private:
  static void count(const std::map<int32_t, ValueSums>& sums, int64_t width, int64_t row, MaskCensus& census) {
    ++census.masks;
    census.empty_masks += sums.size() == 1 && sums.contains(0) ? 1 : 0;
    for (const auto& [value, sum] : sums) {
      MaskCensus::Value& total = census.values[value];
      const double offset = sum.columns / sum.pixels / static_cast<double>(width) - 0.5;
      total.pixels += sum.pixels;
      ++total.masks;
      total.first_row = std::min(total.first_row, row);
      total.offsets += offset;
      total.squared_offsets += offset * offset;
    }
  }

  void add_colour(int32_t index, const uint8_t* colour, int64_t row) {
    int64_t& first = colours_[index].try_emplace(colour[0] << 16 | colour[1] << 8 | colour[2], row).first->second;
    first = std::min(first, row);
  }

  // A program that makes a palette for each file gives one colour several indices.
  bool shares_colour(int32_t index) const {
    return std::ranges::any_of(colours_, [&](const auto& other) {
      return other.first != index && std::ranges::any_of(other.second, [&](const auto& colour) {
               return colours_.at(index).contains(colour.first);
             });
    });
  }

  // Many greys, each of which is rare beside white. Indices of classes, with 255 for void, stop far short of it.
  bool is_blurred() const {
    constexpr int32_t kNearlyWhite = 224;
    constexpr size_t kLeastValues = 12;
    constexpr double kMostGreyShare = 0.5;
    double white = 0, grey = 0;
    int32_t lightest_grey = 0;
    for (const auto& [value, total] : stored_.values) {
      const int32_t level = grey_of(value);
      const int32_t darkest =
          value < data::Mask::kColour ? value : std::min({value >> 16 & 0xFF, value >> 8 & 0xFF, value & 0xFF});
      if (level > kWhiteValue || level - darkest > kWhiteValue - kNearlyWhite) return false;
      if (level < kWhiteValue) lightest_grey = std::max(lightest_grey, level);
      if (level >= kNearlyWhite) white += total.pixels;
      if (level < kNearlyWhite && level > kWhiteValue - kNearlyWhite) grey += total.pixels;
    }
    return (first_lossy_ != INT64_MAX || stored_.values.size() >= kLeastValues) && lightest_grey >= kNearlyWhite &&
           grey < kMostGreyShare * white;
  }

  const PictureColumn& masks_;
  const PictureColumn& images_;
  std::mutex mutex_;
  MaskCensus stored_, sharp_{.is_blurred = true};
  int64_t first_lossy_ = INT64_MAX;
  std::map<int32_t, std::map<int32_t, int64_t>> colours_;  // for each index, the first row with each of its colours
};

}  // namespace

MaskCensus MaskCensus::of(const PictureColumn& masks, const PictureColumn& images, int threads) {
  CensusTaker taker(masks, images);
  feed::on_threads(threads, masks.rows(), [&](int64_t row) { taker.add(row); });
  return taker.finish();
}

bool MaskCensus::holds_only(std::initializer_list<int32_t> allowed) const {
  return std::ranges::all_of(values, [&](const auto& value) { return std::ranges::count(allowed, value.first) > 0; });
}

int32_t sharpened(int32_t value) { return grey_of(value) > kWhiteValue / 2 ? kWhiteValue : 0; }

std::string value_text(int32_t value) {
  return value < data::Mask::kColour ? std::to_string(value) : fmt::format("#{:06x}", value - data::Mask::kColour);
}

}  // namespace burnish::tasks
