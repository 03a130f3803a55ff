#pragma once

#include "burnish/dataset_options.h"
#include "data/image/resize.h"

namespace burnish::data {

/// How a picture becomes the numbers that a model takes.
struct Preparation {
  int64_t channels = 3, height = 0, width = 0;

  /// The picture is scaled, and its middle is kept. Either its shorter side takes this length, or if that is zero it is
  /// stretched to the other two.
  int64_t shorter_side = 0, stretched_height = 0, stretched_width = 0;
  Filter filter = Filter::Bilinear;

  /// Where the margins cannot be equal, transformers rounds the first down, and torchvision to an even number.
  bool rounds_margin_down = false;

  /// Each channel is (pixel * scale - mean) / deviation.
  double scale = 1.0 / 255;
  std::vector<double> mean{0}, deviation{1};
  bool is_bgr = false;

  bool flips = false, crops = false;

  /// The file that gave the defaults, if any.
  std::string origin;

  /// For a note.
  std::string describe() const;
};

/// Settles it from what the model declares, in which -1 is free; then the options; then the files beside the model.
/// `takes_bytes` is for a model that scales the pixels itself.
Preparation preparation_for(int64_t channels, int64_t height, int64_t width, bool takes_bytes,
                            const DatasetOptions& options);

/// True if an option that only images use is set.
bool has_image_options(const DatasetOptions& options);

}  // namespace burnish::data
