#include "data/boxes/scene.h"

#include <cmath>
#include <numbers>

namespace burnish::data {
namespace {

// Lays a scene on the result so that it covers `place`, as far as that is in view.
void lay(const Scene& scene, const Box& place, Scene& result) {
  constexpr double kLeastSide = 2, kLeastShare = 0.1;
  const Picture& source = scene.picture;
  const int64_t top = std::llround(place.y0), left = std::llround(place.x0);
  const auto along = [](int64_t length, int64_t begin, double end, int64_t room) {
    const int64_t scaled = std::llround(end) - begin;
    const int64_t hidden = std::max<int64_t>(-begin, 0);
    return Scaling{0, length, scaled, hidden, std::min(scaled, room - begin) - hidden};
  };
  const Placement placement{result.picture.size(), along(source.height, top, place.y1, result.picture.height),
                            along(source.width, left, place.x1, result.picture.width), std::max<int64_t>(top, 0),
                            std::max<int64_t>(left, 0)};
  if (placement.vertical.kept_length <= 0 || placement.horizontal.kept_length <= 0) return;
  const Picture part = resized(source, placement.vertical, placement.horizontal, Filter::Bilinear, false);
  for (int64_t y = 0; y < part.height; ++y)
    std::copy_n(part.row(y), 3 * part.width, result.picture.row(placement.top + y) + 3 * placement.left);
  for (LabelledBox object : scene.boxes) {
    const Box whole = placement.to_input(object.box);
    object.box = clipped(whole, placement.region());
    const bool is_whole = area_of(object.box) >= 0.99 * area_of(whole);
    const bool shows = std::min(width_of(object.box), height_of(object.box)) >= kLeastSide &&
                       area_of(object.box) >= kLeastShare * area_of(whole);
    if (is_whole || shows) result.boxes.push_back(object);
  }
}

// Hue, saturation and brightness change together by one matrix: a turn about the grey axis, and two scalings.
void change_colours(Picture& picture, Draws& draws) {
  constexpr int kBits = 12;
  const double angle = 2 * std::numbers::pi * draws.between(-0.015, 0.015);
  const double saturation = draws.between(0.3, 1.7), brightness = draws.between(0.6, 1.4);
  const double kept = saturation * std::cos(angle), turned = saturation * std::sin(angle) / std::numbers::sqrt3;
  const auto fixed = [&](double share) {
    return static_cast<int32_t>(std::lround(brightness * (share + (1 - kept) / 3) * (1 << kBits)));
  };
  const int32_t own = fixed(kept), next = fixed(-turned), last = fixed(turned);
  const auto mixed = [=](int32_t a, int32_t b, int32_t c) {
    return static_cast<uint8_t>(std::clamp((own * a + next * b + last * c + (1 << (kBits - 1))) >> kBits, 0, 255));
  };
  uint8_t* pixel = picture.pixels.data();
  for (const uint8_t* end = pixel + picture.pixels.size(); pixel != end; pixel += 3) {
    const int32_t red = pixel[0], green = pixel[1], blue = pixel[2];
    pixel[0] = mixed(red, green, blue);
    pixel[1] = mixed(green, blue, red);
    pixel[2] = mixed(blue, red, green);
  }
}

void mirror(Scene& scene) {
  Picture& picture = scene.picture;
  for (int64_t y = 0; y < picture.height; ++y) std::reverse(picture.row<Colour>(y), picture.row<Colour>(y + 1));
  const auto width = static_cast<double>(picture.width);
  for (LabelledBox& object : scene.boxes)
    object.box = {width - object.box.x1, object.box.y0, width - object.box.x0, object.box.y1};
}

}  // namespace

Picture in_colour_bytes(Picture picture) {
  if (picture.channels == 3 && !picture.is_deep) return picture;
  Picture result(picture.height, picture.width, 3);
  for (size_t i = 0; i < result.pixels.size(); ++i) {
    const size_t sample = picture.channels == 3 ? i : i / 3;
    result.pixels[i] = picture.is_deep ? (picture.row<uint16_t>(0)[sample] + 128) / 257 : picture.pixels[sample];
  }
  return result;
}

Scene changed_scene(const Scene& own, const std::function<Scene()>& another, const Stage& stage, SceneChanges changes,
                    Draws& draws) {
  Scene result{Picture(stage.size.height, stage.size.width, 3)};
  std::fill_n(result.picture.row<Colour>(0), stage.size.area(), stage.fill);
  const Box view = box_of(stage.size);
  const double scale = changes.crop ? draws.between(0.5, 1.5) : 1;
  // Where a point of the stage goes.
  const auto moved = [&](double place, double length) {
    return length / 2 + scale * (place - length / 2) + (changes.crop ? length * draws.between(-0.1, 0.1) : 0);
  };
  const auto lay_at = [&](const Scene& scene, Point corner, bool goes_left, bool goes_up) {
    const Box size = box_of(scene.picture.size());
    const Point opposite{corner.x + (goes_left ? -scale : scale) * size.x1,
                         corner.y + (goes_up ? -scale : scale) * size.y1};
    lay(scene, box_between(corner, opposite), result);
  };
  if (changes.mosaic) {
    const Point meeting{moved(draws.between(0, view.x1), view.x1), moved(draws.between(0, view.y1), view.y1)};
    const auto own_quarter = static_cast<int>(draws.between(0, 4));
    for (int quarter = 0; quarter < 4; ++quarter)
      lay_at(quarter == own_quarter ? own : another(), meeting, quarter % 2 == 0, quarter < 2);
  } else {
    lay_at(own, {moved(stage.home.x, view.x1), moved(stage.home.y, view.y1)}, false, false);
  }
  if (changes.colour) change_colours(result.picture, draws);
  if (changes.flip && draws.between(0, 1) < 0.5) mirror(result);
  return result;
}

}  // namespace burnish::data
