#pragma once

#include <map>
#include <optional>

#include "burnish/dataset_options.h"
#include "data/image/resize.h"

namespace burnish::data {

class Setting;

/// The longest side of a model's input, or of a size that a picture is scaled to.
constexpr int64_t kLongestSide = 1 << 14;

/// How a picture's size is chosen.
enum class Resize {
  None,
  Stretch,      // to `target`
  ShorterSide,  // to `shorter_side`, or less where the longer side would pass `longer_side`
  Fit,          // as large as lies within `target`
  Shrink,       // the same, but never enlarged
  Cover,        // as small as covers `target`
  Closest,      // Fit or Cover, whichever changes the size less
};

/// Nearest takes a half to the even number, as Python does.
enum class Rounding { Down, Nearest, Up };

enum class Anchor { Centre, TopLeft };

enum class Padding {
  Colour,  // `pad_colour`, which is then normalised as pixels are
  Zero,    // after normalising
  Mirror,
};

/// How a picture becomes the numbers that a model takes. It is resized; then laid on a canvas, which crops or pads it;
/// then normalised. Tuned models store it, so a change to what a field means needs a new version of its JSON.
struct Preparation {
  int64_t channels = 3;

  /// If not zero, only a square in the middle is used, with this share of the shorter side.
  double centre_share = 0;

  Resize resize = Resize::Stretch;
  Size target;
  int64_t shorter_side = 0, longer_side = 0;  // 0 is no limit on the longer
  Rounding size_rounding = Rounding::Down;
  int64_t size_multiple = 1;  // the size is then stretched to a multiple of this
  Rounding multiple_rounding = Rounding::Up;
  Filter filter = Filter::Bilinear;
  bool antialias = true;

  /// The model's input. If it is 0 by 0 it follows the picture: its size and `least_padding`, up to `pad_multiple`.
  Size canvas;
  int64_t pad_multiple = 1, least_padding = 0;
  Anchor anchor = Anchor::Centre;
  Rounding crop_rounding = Rounding::Nearest;  // of the first margin; Transformers rounds it down
  Padding padding = Padding::Colour;
  std::vector<double> pad_colour{0};

  /// A pixel from 0 to 255 becomes (pixel * scale - mean) / deviation. Like `pad_colour`, these hold a number for each
  /// channel once they are resolved, with red first even if `is_bgr`.
  double scale = 1.0 / 255;
  std::vector<double> mean{0}, deviation{1};
  bool is_bgr = false;
  bool whole_numbers = false;  // the result is rounded, for a model that takes bytes

  /// The model learnt from masks in which 0 is void and label k is class k - 1. A task decides whether that holds.
  bool reduces_labels = false;

  bool follows_picture() const { return canvas.height == 0; }

  /// Such as "stretched to 224x224, with pixels from 0 to 1 and no mean or std".
  std::string describe() const;

  bool operator==(const Preparation&) const = default;
};

/// YOLO's: scaled to fit with OpenCV's linear filter, and padded with grey on both sides. It has no size yet.
Preparation letterbox();

std::string to_json(const Preparation& preparation);
Preparation preparation_from(const Setting& stored);

/// What a model says about the pictures that it takes.
struct ImageModel {
  int64_t channels = -1, height = -1, width = -1;  // as declared; -1 is free
  bool takes_bytes = false;
  bool takes_pixel_mask = false;  // an input that tells padding from picture, as DETR's does
  std::map<std::string, std::string> metadata;

  /// The factor by which the graph first multiplies the pixels, if it does.
  std::optional<double> graph_factor;

  /// From a tuned file's recipe.
  std::optional<Preparation> recorded;

  /// The task's default, such as letterbox(), or Resize::None for pictures at their own size. It needs no size.
  Preparation usual;
};

struct ResolvedPreparation {
  Preparation preparation;
  std::string origin;  // of the defaults, such as a file's path; empty if nothing gave any

  /// For a note.
  std::string describe() const;
};

/// The options come first; then the recorded preparation; then the model's graph, its metadata and the files beside
/// `options.model`; then the task's default. Rejects a setting that is not implemented, by its name.
ResolvedPreparation resolve_preparation(const ImageModel& model, const DatasetOptions& options);

/// True if an option that only images use is set.
bool has_image_options(const DatasetOptions& options);

}  // namespace burnish::data
