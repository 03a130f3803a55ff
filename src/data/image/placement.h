#pragma once

#include <random>

#include "data/image/preparation.h"

namespace burnish::data {

/// What part of a picture lands where in a model's input. A sample's image, mask and boxes go through the same one.
struct Placement {
  /// A caller may enlarge it, as to the largest of a batch, which adds padding at the bottom and the right.
  Size canvas;

  Scaling vertical, horizontal;

  /// Where the part that is kept begins on the canvas. It lies wholly within, and the rest is padding.
  int64_t top = 0, left = 0;

  /// That part is mirrored where it lies, so the padding stays on its side.
  bool mirrors = false;

  /// The part of the canvas that holds the picture. A box is clipped to this.
  Box region() const;

  /// These do not clip.
  Point to_input(Point in_picture) const;
  Point to_picture(Point in_input) const;
  Box to_input(const Box& in_picture) const;
  Box to_picture(const Box& in_input) const;
};

/// With no augmentation. Its `canvas` is the size of the input for this picture alone.
Placement placement_of(Size picture, const Preparation& preparation);

/// Random numbers that depend only on the seed, the epoch and the row.
class Draws {
 public:
  Draws(uint64_t seed, int64_t epoch, int64_t row);

  double between(double low, double high);

 private:
  std::mt19937_64 random_;
};

struct Augmentations {
  bool flips = false, crops = false;
};

/// From the values of --augment. Rejects an unknown one.
Augmentations augmentations_named(const std::vector<std::string>& names);

/// A random one, with the canvas and the region of the plain one. A picture that is not resized is cropped at a random
/// place, at its own scale.
Placement placement_of(Size picture, const Preparation& preparation, Augmentations augmentations, Draws& draws);

/// At least one multiple.
int64_t rounded_to_multiple(double length, int64_t multiple, Rounding rounding);

/// The canvas that follows a picture of this size, once it is resized.
Size padded_size(Size resized, const Preparation& preparation);

}  // namespace burnish::data
