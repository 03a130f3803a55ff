#include "data/image/placement.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace burnish::data {
namespace {

double real(int64_t length) { return static_cast<double>(length); }

int64_t rounded(double value, Rounding rounding) {
  if (rounding == Rounding::Nearest) return std::llrint(value);
  return static_cast<int64_t>(rounding == Rounding::Down ? std::floor(value) : std::ceil(value));
}

// The arithmetic here and below is in the order of Transformers', since a last bit can decide a whole pixel.
Size by_shorter_side(Size size, const Preparation& preparation) {
  const double shorter = real(std::min(size.height, size.width)), longer = real(std::max(size.height, size.width));
  const bool is_limited =
      preparation.longer_side > 0 && longer / shorter * real(preparation.shorter_side) > real(preparation.longer_side);
  const double exact = is_limited ? real(preparation.longer_side) * shorter / longer : real(preparation.shorter_side);
  const int64_t first = std::llrint(exact);
  const bool is_yolos_upright = preparation.multiple_rounding == Rounding::Down && size.width < size.height;
  if (real(first) == shorter && !is_yolos_upright) return size;
  const int64_t second =
      rounded(preparation.size_rounding == Rounding::Down ? exact * longer / shorter : longer * (exact / shorter),
              preparation.size_rounding);
  return size.width < size.height ? Size{second, first} : Size{first, second};
}

double factor_for(Size size, Size target, Resize resize) {
  const double vertical = real(target.height) / real(size.height), horizontal = real(target.width) / real(size.width);
  if (resize == Resize::Cover) return std::max(vertical, horizontal);
  if (resize == Resize::Closest) return std::abs(1 - horizontal) < std::abs(1 - vertical) ? horizontal : vertical;
  return std::min({vertical, horizontal, resize == Resize::Shrink ? 1.0 : vertical});
}

Size resized_size(Size size, const Preparation& preparation) {
  const auto to_multiple = [&](double length) {
    return rounded_to_multiple(length, preparation.size_multiple, preparation.multiple_rounding);
  };
  if (preparation.resize == Resize::Stretch) {
    size = preparation.target;
  } else if (preparation.resize == Resize::ShorterSide) {
    size = by_shorter_side(size, preparation);
  } else if (preparation.resize != Resize::None) {
    const double factor = factor_for(size, preparation.target, preparation.resize);
    const double height = real(size.height) * factor, width = real(size.width) * factor;
    if (preparation.resize == Resize::Closest) return {to_multiple(height), to_multiple(width)};
    size = {rounded(height, preparation.size_rounding), rounded(width, preparation.size_rounding)};
  }
  return {to_multiple(real(size.height)), to_multiple(real(size.width))};
}

// A canvas that is there to pad the picture must not cut it.
Size shrunk_into(Size size, Size canvas) {
  const double factor = factor_for(size, canvas, Resize::Shrink);
  return {std::max<int64_t>(std::llrint(real(size.height) * factor), 1),
          std::max<int64_t>(std::llrint(real(size.width) * factor), 1)};
}

double to_input_along(double position, const Scaling& axis) {
  return (position - real(axis.source_begin)) * real(axis.scaled_length) / real(axis.source_length) -
         real(axis.kept_begin);
}

double to_picture_along(double position, const Scaling& axis) {
  return (position + real(axis.kept_begin)) * real(axis.source_length) / real(axis.scaled_length) +
         real(axis.source_begin);
}

int64_t whole_number_up_to(int64_t most, Draws& draws) {
  return static_cast<int64_t>(draws.between(0, real(most + 1)));
}

// From half of the area to all of it, and up to a third wider or taller than the region that it fills.
void scale_random_part(Size picture, Placement& placement, Draws& draws) {
  const double area = real(picture.area()) * draws.between(0.5, 1);
  const double aspect = real(placement.horizontal.kept_length) / real(placement.vertical.kept_length) *
                        std::pow(4.0 / 3, draws.between(-1, 1));
  const auto along = [&](int64_t length, double wanted, int64_t kept) {
    const int64_t taken = std::clamp<int64_t>(std::llround(wanted), 1, length);
    return Scaling{whole_number_up_to(length - taken, draws), taken, kept, 0, kept};
  };
  placement.vertical = along(picture.height, std::sqrt(area / aspect), placement.vertical.kept_length);
  placement.horizontal = along(picture.width, std::sqrt(area * aspect), placement.horizontal.kept_length);
}

}  // namespace

int64_t rounded_to_multiple(double length, int64_t multiple, Rounding rounding) {
  return std::max<int64_t>(rounded(length / real(multiple), rounding), 1) * multiple;
}

Size padded_size(Size resized, const Preparation& preparation) {
  const auto along = [&](int64_t length) {
    return rounded_to_multiple(real(length + preparation.least_padding), preparation.pad_multiple, Rounding::Up);
  };
  return {along(resized.height), along(resized.width)};
}

Placement placement_of(Size picture, const Preparation& preparation) {
  Size used = picture;
  if (preparation.centre_share > 0) {
    const double side = preparation.centre_share * real(std::min(picture.height, picture.width));
    used.height = used.width = std::max<int64_t>(static_cast<int64_t>(side), 1);
  }
  Size resized = resized_size(used, preparation);
  const Size canvas = preparation.follows_picture() ? padded_size(resized, preparation) : preparation.canvas;
  if (real(canvas.height) * real(canvas.width) > real(kLongestSide * kLongestSide)) {
    reject("an image of {}x{} pixels would become {}x{}, which is too large; give --image-size", picture.width,
           picture.height, canvas.width, canvas.height);
  }
  const bool is_centred = preparation.anchor == Anchor::Centre;
  if (!is_centred && preparation.resize != Resize::None) resized = shrunk_into(resized, canvas);
  const auto along = [&](int64_t whole, int64_t source, int64_t scaled, int64_t room) {
    const int64_t kept = std::min(scaled, room);
    const int64_t margin = is_centred ? rounded(real(scaled - kept) / 2, preparation.crop_rounding) : 0;
    return Scaling{(whole - source) / 2, source, scaled, margin, kept};
  };
  Placement placement{canvas, along(picture.height, used.height, resized.height, canvas.height),
                      along(picture.width, used.width, resized.width, canvas.width)};
  if (is_centred) {
    placement.top = (canvas.height - placement.vertical.kept_length) / 2;
    placement.left = (canvas.width - placement.horizontal.kept_length) / 2;
  }
  return placement;
}

Placement placement_of(Size picture, const Preparation& preparation, Augmentations augmentations, Draws& draws) {
  Placement placement = placement_of(picture, preparation);
  placement.mirrors = draws.between(0, 1) < 0.5 && augmentations.flips;
  if (!augmentations.crops) return placement;
  if (preparation.resize != Resize::None) {
    scale_random_part(picture, placement, draws);
    return placement;
  }
  for (Scaling* axis : {&placement.vertical, &placement.horizontal}) {
    axis->kept_begin = whole_number_up_to(axis->scaled_length - axis->kept_length, draws);
  }
  return placement;
}

Box Placement::region() const {
  return {real(left), real(top), real(left + horizontal.kept_length), real(top + vertical.kept_length)};
}

Point Placement::to_input(Point in_picture) const {
  const double x = to_input_along(in_picture.x, horizontal);
  return {real(left) + (mirrors ? real(horizontal.kept_length) - x : x),
          real(top) + to_input_along(in_picture.y, vertical)};
}

Point Placement::to_picture(Point in_input) const {
  const double x = in_input.x - real(left);
  return {to_picture_along(mirrors ? real(horizontal.kept_length) - x : x, horizontal),
          to_picture_along(in_input.y - real(top), vertical)};
}

Box Placement::to_input(const Box& in_picture) const {
  return box_between(to_input(Point{in_picture.x0, in_picture.y0}), to_input(Point{in_picture.x1, in_picture.y1}));
}

Box Placement::to_picture(const Box& in_input) const {
  return box_between(to_picture(Point{in_input.x0, in_input.y0}), to_picture(Point{in_input.x1, in_input.y1}));
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): it is seeded in the body
Draws::Draws(uint64_t seed, int64_t epoch, int64_t row) {
  const auto index = static_cast<uint64_t>(row);
  std::seed_seq words{seed, seed >> 32, static_cast<uint64_t>(epoch), index, index >> 32};
  random_.seed(words);
}

// Spelled out, because the standard distributions differ between libraries.
double Draws::between(double low, double high) {
  return low + (high - low) * static_cast<double>(random_() >> 11) * 0x1p-53;
}

Augmentations augmentations_named(const std::vector<std::string>& names) {
  Augmentations result;
  for (const std::string& name : names) {
    if (name != "flip" && name != "crop")
      reject("this task has no augmentation named '{}'; it has flip and crop", name);
    (name == "flip" ? result.flips : result.crops) = true;
  }
  return result;
}

}  // namespace burnish::data
