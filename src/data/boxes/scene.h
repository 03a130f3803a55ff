#pragma once

#include <array>
#include <functional>

#include "data/boxes/labelled_box.h"
#include "data/image/placement.h"

// Augmentation that moves the boxes with the picture.
namespace burnish::data {

using Colour = std::array<uint8_t, 3>;

struct Scene {
  Picture picture;  // red, green and blue bytes
  std::vector<LabelledBox> boxes;
};

Picture in_colour_bytes(Picture picture);

struct SceneChanges {
  bool mosaic = false;  // four scenes that meet at a random point
  bool crop = false;    // scaled by 0.5 to 1.5, and shifted by up to a tenth
  bool colour = false;  // hue, saturation and brightness
  bool flip = false;

  bool any() const { return mosaic || crop || colour || flip; }
};

/// What a changed scene is laid on.
struct Stage {
  Size size;
  Point home;  // of the scene's top left corner, when it is not moved
  Colour fill{};
};

/// A picture of the stage's size. A box of which little is left is dropped. `another` gives a mosaic's other scenes.
Scene changed_scene(const Scene& own, const std::function<Scene()>& another, const Stage& stage, SceneChanges changes,
                    Draws& draws);

}  // namespace burnish::data
