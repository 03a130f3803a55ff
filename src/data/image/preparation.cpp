#include "data/image/preparation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "data/image/sources.h"

namespace burnish::data {
namespace {

ResolvedPreparation from_files(const ImageModel& model, const std::string& path) {
  if (const auto exported = from_ultralytics(model, path)) return {*exported, "the model's metadata"};
  Setting file = settings_beside(path, "processor_config.json")["image_processor"];
  if (!file) file = settings_beside(path, "preprocessor_config.json");
  const Setting config = settings_beside(path, "config.json");
  if (file && !file["data_config"]) return {from_transformers(file, config), file.file()};
  // Transformers saves a timm model's settings under this key.
  const Setting timm = file ? file["data_config"] : config["pretrained_cfg"];
  if (timm) return {from_timm(timm), timm.file()};
  return {model.usual};
}

void take_raw_pixels(Preparation& preparation) {
  preparation.scale = 1;
  preparation.mean = {0};
  preparation.deviation = {1};
}

// A graph that begins by dividing by 255, by 127.5 or by ImageNet's deviation of 58 takes pixels from 0 to 255.
bool scales_bytes(double factor) { return factor > 1.0 / 300 && factor < 1.0 / 50; }

ResolvedPreparation from_model(const ImageModel& model, const std::string& path) {
  ResolvedPreparation result = from_files(model, path);
  const auto add_origin = [&](const std::string& origin) {
    if (!result.origin.ends_with(origin)) result.origin += (result.origin.empty() ? "" : " and ") + origin;
  };
  const ImageKeys keys = apply_image_metadata(model, path, result.preparation);
  if (keys.has_format || keys.has_range) add_origin("the model's metadata");
  const std::vector<double>& deviation = result.preparation.deviation;
  const bool is_scaled_already = deviation.empty() || result.preparation.scale / deviation[0] < 0.5;
  if (!keys.has_range && is_scaled_already && model.graph_factor && scales_bytes(*model.graph_factor)) {
    take_raw_pixels(result.preparation);
    add_origin("the scaling in the model's graph");
  }
  return result;
}

int64_t settled_side(int64_t declared, int64_t asked, int64_t by_default) {
  if (declared > 0 && asked > 0 && asked != declared) {
    reject("the image size asks for {} pixels where the model fixes {}; leave the image size out", asked, declared);
  }
  if (declared > kLongestSide)
    reject("the model's images have a side of {}, but the most is {}", declared, kLongestSide);
  return declared > 0 ? declared : asked > 0 ? asked : by_default;
}

int64_t in_proportion(int64_t length, int64_t now, int64_t before) {
  return std::clamp<int64_t>(length * now / before, 1, kLongestSide);
}

// At another size than before, the same share of the picture is kept.
void change_canvas(Preparation& result, Size canvas) {
  const Size before = std::exchange(result.canvas, canvas);
  if (result.resize == Resize::None || before == canvas) return;
  if (result.resize != Resize::ShorterSide) {
    result.target = {in_proportion(result.target.height, canvas.height, before.height),
                     in_proportion(result.target.width, canvas.width, before.width)};
    return;
  }
  const int64_t shorter = std::min(before.height, before.width);
  const Size scaled{in_proportion(result.shorter_side, canvas.height, shorter),
                    in_proportion(result.shorter_side, canvas.width, shorter)};
  if (canvas.height == canvas.width) {
    if (result.longer_side > 0) result.longer_side = in_proportion(result.longer_side, canvas.height, shorter);
    result.shorter_side = scaled.height;
  } else {
    result.resize = result.longer_side > 0 ? Resize::Fit : Resize::Cover;
    result.target = result.longer_side > 0 ? canvas : scaled;
    result.size_rounding = Rounding::Nearest;
    result.shorter_side = result.longer_side = 0;
  }
}

// For a preparation that had no size, or whose size followed the picture.
void fix_canvas(Preparation& result, Size canvas, bool takes_pixel_mask) {
  const bool had_size = result.target.height > 0 || result.shorter_side > 0;
  if (result.resize == Resize::ShorterSide && result.longer_side == 0) {
    result.shorter_side = 1;
    result.canvas = {1, 1};
    change_canvas(result, canvas);
  } else if (result.resize != Resize::None) {
    // The whole picture is kept. Padding that the model cannot be told about would be taken for part of it.
    if (had_size) result.resize = takes_pixel_mask && result.padding == Padding::Zero ? Resize::Fit : Resize::Stretch;
    result.target = canvas;
    result.shorter_side = result.longer_side = 0;
  }
  result.canvas = canvas;
  result.size_multiple = 1;
}

void resize_shorter_side(Preparation& result, int64_t side) {
  if (side < std::min(result.canvas.height, result.canvas.width)) {
    reject("images resized to {} are too small to cut {}x{} from; resize to at least that", side, result.canvas.height,
           result.canvas.width);
  }
  result.resize = Resize::ShorterSide;
  result.shorter_side = side;
  result.longer_side = 0;
  result.target = {};
  result.centre_share = 0;
  result.size_rounding = Rounding::Down;
  if (!result.follows_picture()) result.anchor = Anchor::Centre;
}

void settle_size(Preparation& result, const ImageModel& model, const DatasetOptions& options) {
  const std::vector<int64_t>& asked = options.image_size;
  const auto is_side = [](int64_t side) { return side >= 1 && side <= kLongestSide; };
  if (asked.size() > 2 || !std::ranges::all_of(asked, is_side) || (options.resize != 0 && !is_side(options.resize))) {
    reject("the image size is one or two numbers, and the length to resize to is one, each from 1 to {}", kLongestSide);
  }
  const Size canvas{settled_side(model.height, asked.empty() ? 0 : asked.front(), result.canvas.height),
                    settled_side(model.width, asked.empty() ? 0 : asked.back(), result.canvas.width)};
  const bool has_size = result.resize == Resize::None || result.target.height > 0 || result.shorter_side > 0;
  if (canvas.area() == 0 && !(has_size && canvas == Size())) {
    reject("the model takes images of any size; give the image size, such as --image-size 224");
  }
  if (!result.follows_picture())
    change_canvas(result, canvas);
  else if (canvas.area() > 0)
    fix_canvas(result, canvas, model.takes_pixel_mask);
  if (options.resize > 0) resize_shorter_side(result, options.resize);
}

// The options speak of pixels from 0 to 1, whatever range the model's files give them.
void apply_level_options(Preparation& result, const DatasetOptions& options) {
  if (options.mean.empty() && options.std.empty()) return;
  if (result.scale != 1.0 / 255) {
    for (std::vector<double>* numbers : {&result.mean, &result.deviation}) {
      for (double& number : *numbers) number /= 255 * result.scale;
    }
    result.scale = 1.0 / 255;
  }
  if (!options.mean.empty()) result.mean = options.mean;
  if (!options.std.empty()) result.deviation = options.std;
}

// True if there is then one for each channel.
bool spread_over(std::vector<double>& numbers, int64_t channels) {
  if (numbers.size() == 1 || (numbers.size() == 3 && std::ranges::count(numbers, numbers[0]) == 3)) {
    numbers.assign(channels, double{numbers[0]});
  }
  return std::ssize(numbers) == channels;
}

void settle_levels(Preparation& result, const ImageModel& model, const DatasetOptions& options) {
  result.whole_numbers = model.takes_bytes;
  if (model.takes_bytes) {
    if (!options.mean.empty() || !options.std.empty())
      reject("the model takes whole pixels; leave the mean and std out");
    take_raw_pixels(result);
  }
  apply_level_options(result, options);
  const auto is_finite = [](double number) { return std::isfinite(number); };
  const auto is_divisor = [](double number) { return std::isfinite(number) && number > 0; };
  if (!spread_over(result.mean, result.channels) || !spread_over(result.deviation, result.channels) ||
      !std::ranges::all_of(result.mean, is_finite) || !std::ranges::all_of(result.deviation, is_divisor)) {
    reject(
        "the mean {} and std {} do not suit images of {} channel(s); give --mean and --std one number or one for "
        "each, with std above 0",
        result.mean, result.deviation, result.channels);
  }
  if (!spread_over(result.pad_colour, result.channels)) result.pad_colour.assign(result.channels, 0);
}

std::string describe_resizing(const Preparation& preparation) {
  const std::string target = fmt::format("{}x{}", preparation.target.height, preparation.target.width);
  switch (preparation.resize) {
    case Resize::None:
      return "kept at their size";
    case Resize::Stretch:
      return "stretched to " + target;
    case Resize::Fit:
      return "scaled to fit " + target;
    case Resize::Shrink:
      return "shrunk to fit " + target;
    case Resize::Cover:
      return "scaled to cover " + target;
    case Resize::Closest:
      return "scaled to about " + target;
    case Resize::ShorterSide:
      break;
  }
  const std::string limit = fmt::format(" (at most {} on the longer)", preparation.longer_side);
  return fmt::format("scaled to {} on the shorter side{}", preparation.shorter_side,
                     preparation.longer_side > 0 ? limit : "");
}

}  // namespace

Preparation letterbox() {
  return {.resize = Resize::Fit, .size_rounding = Rounding::Nearest, .antialias = false, .pad_colour = {114}};
}

ResolvedPreparation resolve_preparation(const ImageModel& model, const DatasetOptions& options) {
  ResolvedPreparation result =
      model.recorded ? ResolvedPreparation{*model.recorded, "the model's recipe"} : from_model(model, options.model);
  if (model.channels > 0) result.preparation.channels = model.channels;
  settle_size(result.preparation, model, options);
  settle_levels(result.preparation, model, options);
  return result;
}

bool has_image_options(const DatasetOptions& options) {
  return !options.image_size.empty() || options.resize != 0 || !options.mean.empty() || !options.std.empty() ||
         !options.augment.empty();
}

std::string Preparation::describe() const {
  std::string text = centre_share > 0 ? "cut to their middle and " : "";
  text += describe_resizing(*this);
  if (!follows_picture() && !(resize == Resize::Stretch && target == canvas)) {
    const bool pads = resize == Resize::Fit || resize == Resize::Shrink || anchor == Anchor::TopLeft;
    text += fmt::format(" and {} to {}x{}", pads ? "padded" : "cut", canvas.height, canvas.width);
  }
  text += fmt::format(", with {}pixels from 0 to {:.4g}", is_bgr && channels == 3 ? "BGR " : "", 255 * scale);
  const bool normalizes =
      std::ranges::count(mean, 0) < std::ssize(mean) || std::ranges::count(deviation, 1) < std::ssize(deviation);
  return text + (normalizes
                     ? fmt::format(", mean {:.4g} and std {:.4g}", fmt::join(mean, ","), fmt::join(deviation, ","))
                     : " and no mean or std");
}

std::string ResolvedPreparation::describe() const {
  return origin.empty() ? preparation.describe() : fmt::format("{} (defaults from {})", preparation.describe(), origin);
}

}  // namespace burnish::data
