#pragma once

#include "data/image/preparation.h"
#include "data/settings.h"

// What other tools write about a model's pictures, each as a preparation that may still lack its size.
namespace burnish::data {

/// From the settings of one of Transformers' image processors. `config` is the model's config.json, or absent.
Preparation from_transformers(const Setting& file, const Setting& config);

/// From the `pretrained_cfg` of timm's config.json.
Preparation from_timm(const Setting& config);

/// From the metadata of one of Ultralytics' exports. Absent for any other.
std::optional<Preparation> from_ultralytics(const ImageModel& model, const std::string& path);

/// Which of ONNX's own keys for images a model has.
struct ImageKeys {
  bool has_format = false, has_range = false;
};
ImageKeys apply_image_metadata(const ImageModel& model, const std::string& path, Preparation& preparation);

// For the readers of settings.

int64_t side_in(const Setting& setting);
std::vector<double> numbers_in(const Setting& setting);

/// The side from which `side` is cut out, where `share` of it is kept.
int64_t side_before_crop(int64_t side, const Setting& share);

[[noreturn]] void refuse_image_setting(const Setting& setting, std::string_view value);

}  // namespace burnish::data
