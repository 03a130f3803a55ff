#include "data/boxes/scene.h"

#include <gtest/gtest.h>

#include <cmath>

namespace burnish::data {
namespace {

// Black, with one rectangle that is bright in the channel of its label.
Scene scene_of_rectangle(int32_t label, Draws& draws) {
  Scene scene{Picture(std::llround(draws.between(40, 64)), std::llround(draws.between(40, 64)), 3)};
  const double left = std::floor(draws.between(0, 20)), top = std::floor(draws.between(0, 20));
  const Box box{left, top, left + std::floor(draws.between(12, 20)), top + std::floor(draws.between(12, 20))};
  for (int64_t y = std::llround(box.y0); y < std::llround(box.y1); ++y) {
    for (int64_t x = std::llround(box.x0); x < std::llround(box.x1); ++x) scene.picture.row(y)[3 * x + label] = 255;
  }
  scene.boxes = {{box, label}};
  return scene;
}

TEST(Scenes, BoxesMoveWithTheirPixels) {
  int64_t boxes = 0;
  for (int64_t seed = 0; seed < 200; ++seed) {
    Draws draws(seed, 0, 0);
    const SceneChanges changes{.mosaic = seed % 2 == 0, .crop = seed % 3 != 0, .flip = true};
    const Scene scene = changed_scene(
        scene_of_rectangle(0, draws), [&] { return scene_of_rectangle(1, draws); }, {{64, 80}, {8, 0}}, changes, draws);
    // The own scene's pixels are the only red ones, so their bounds are its box.
    Box bounds{INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (int64_t y = 0; y < scene.picture.height; ++y) {
      for (int64_t x = 0; x < scene.picture.width; ++x) {
        const auto left = static_cast<double>(x), top = static_cast<double>(y);
        if (scene.picture.row(y)[3 * x] > 127)
          bounds = {std::min(bounds.x0, left), std::min(bounds.y0, top), std::max(bounds.x1, left + 1),
                    std::max(bounds.y1, top + 1)};
      }
    }
    const auto own = std::ranges::find(scene.boxes, 0, &LabelledBox::label);
    if (own == scene.boxes.end()) {
      EXPECT_TRUE(std::min(width_of(bounds), height_of(bounds)) <= 3 || area_of(bounds) < 0.12 * 30 * 30) << seed;
      continue;
    }
    ++boxes;
    for (const auto side : {&Box::x0, &Box::y0, &Box::x1, &Box::y1})
      EXPECT_NEAR(own->box.*side, bounds.*side, 1) << seed;
  }
  EXPECT_GT(boxes, 120);
}

TEST(Scenes, ColoursKeepTheirHueAndGreyStaysGrey) {
  for (int64_t seed = 0; seed < 50; ++seed) {
    Draws draws(seed, 0, 0);
    Scene scene{Picture(1, 2, 3)};
    scene.picture.pixels = {100, 100, 100, 160, 60, 60};
    const std::vector<uint8_t> pixels = changed_scene(scene, nullptr, {{1, 2}}, {.colour = true}, draws).picture.pixels;
    EXPECT_TRUE(pixels[0] == pixels[1] && pixels[1] == pixels[2] && pixels[0] >= 59 && pixels[0] <= 141);
    EXPECT_LT(4 * std::abs(pixels[4] - pixels[5]), pixels[3] - std::max(pixels[4], pixels[5]));
  }
}

}  // namespace
}  // namespace burnish::data
