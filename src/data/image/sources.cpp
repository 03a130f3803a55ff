#include "data/image/sources.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "data/text.h"

namespace burnish::data {
namespace {

constexpr std::string_view kPrepareFirst = "prepare the images first, and give an array";

Filter timm_filter(const Setting& setting) {
  const std::string name = setting.text_or("bicubic");
  if (name == "nearest") return Filter::Nearest;
  if (name == "lanczos") return Filter::Lanczos;
  if (name == "bilinear") return Filter::Bilinear;
  if (name == "box") return Filter::Box;
  if (name == "hamming") return Filter::Hamming;
  if (name != "bicubic") refuse_image_setting(setting, name);
  return Filter::Bicubic;
}

// ONNX's keys and their values are in any letter case.
std::string metadata_value(const ImageModel& model, std::string_view key) {
  for (const auto& [name, value] : model.metadata) {
    if (same_word(name, key)) return value;
  }
  return "";
}

}  // namespace

Preparation from_timm(const Setting& config) {
  const Setting defaults = Setting::parse(
      R"({"input_size": [3, 224, 224], "crop_pct": 0.875, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]})",
      config.file());
  const auto setting = [&](const char* key) { return config[key] ? config[key] : defaults[key]; };
  const std::vector<Setting> size = setting("input_size").list();
  if (size.size() != 3) config["input_size"].refuse("must be the channels, height and width; correct the file");
  const Size canvas{side_in(size[1]), side_in(size[2])};
  Preparation result{.target = {side_before_crop(canvas.height, setting("crop_pct")),
                                side_before_crop(canvas.width, setting("crop_pct"))},
                     .filter = timm_filter(config["interpolation"]),
                     .canvas = canvas,
                     .mean = numbers_in(setting("mean")),
                     .deviation = numbers_in(setting("std"))};
  const std::string mode = config["crop_mode"].text_or("center");
  if (mode == "squash") return result;
  if (mode != "center" && mode != "border") refuse_image_setting(config["crop_mode"], mode);
  if (mode == "center" && result.target.height == result.target.width) {
    result.resize = Resize::ShorterSide;
    result.shorter_side = std::exchange(result.target, {}).height;
    return result;
  }
  result.resize = mode == "border" ? Resize::Fit : Resize::Cover;
  result.size_rounding = Rounding::Nearest;
  if (mode == "border") {
    result.pad_colour = result.mean;
    for (double& level : result.pad_colour) level = std::clamp(std::nearbyint(255 * level), 0.0, 255.0);
  }
  return result;
}

std::optional<Preparation> from_ultralytics(const ImageModel& model, const std::string& path) {
  const std::string task = metadata_value(model, "task"), size = metadata_value(model, "imgsz");
  if (task.empty() || size.empty() || metadata_value(model, "stride").empty()) return std::nullopt;
  const Setting stated = Setting::parse(size, path + ", metadata 'imgsz'");
  const std::vector<Setting> sides = stated.is_list() ? stated.list() : std::vector{stated};
  if (sides.empty() || sides.size() > 2) stated.refuse("must be a height and a width; correct the file");
  const Size canvas{side_in(sides.front()), side_in(sides.back())};
  if (task == "classify") {
    if (canvas.height != canvas.width) return Preparation{.target = canvas, .canvas = canvas};
    return Preparation{.resize = Resize::ShorterSide, .shorter_side = canvas.height, .canvas = canvas};
  }
  Preparation result = letterbox();
  if (metadata_value(model, "description").find("detr") != std::string::npos) result.resize = Resize::Stretch;
  result.target = result.canvas = canvas;
  return result;
}

ImageKeys apply_image_metadata(const ImageModel& model, const std::string& path, Preparation& preparation) {
  // Which of the known values the key has, counted from 1. 0 if it is absent.
  const auto choice = [&](std::string_view key, std::initializer_list<std::string_view> known) -> int64_t {
    const std::string value = metadata_value(model, key);
    if (value.empty()) return 0;
    const auto* found = std::ranges::find_if(known, [&](std::string_view name) { return same_word(name, value); });
    if (found == known.end()) reject("{}: its {} is {:?}, which is not supported; {}", path, key, value, kPrepareFirst);
    return found - known.begin() + 1;
  };
  choice("Image.ColorSpaceGamma", {"SRGB"});
  const int64_t format = choice("Image.BitmapPixelFormat", {"Gray8", "Rgb8", "Rgba8", "Bgr8", "Bgra8"});
  if (format > 0) {
    preparation.channels = format == 1 ? 1 : 3;
    preparation.is_bgr = format >= 4;
  }
  const int64_t range = choice("Image.NominalPixelRange",
                               {"NominalRange_0_255", "Normalized_0_1", "Normalized_1_1", "NominalRange_16_235"});
  if (range > 0) {
    constexpr std::array<std::pair<double, double>, 4> kEnds{{{0, 255}, {0, 1}, {-1, 1}, {16, 235}}};
    const auto [black, white] = kEnds[range - 1];
    preparation.scale = (white - black) / 255;
    preparation.mean = {0 - black};
    preparation.deviation = {1};
  }
  return {format > 0, range > 0};
}

int64_t side_in(const Setting& setting) {
  if (setting.count() < 1 || setting.count() > kLongestSide)
    setting.refuse("is no size for an image; correct the file");
  return setting.count();
}

std::vector<double> numbers_in(const Setting& setting) {
  if (setting.is_number()) return {setting.number()};
  std::vector<double> numbers;
  for (const Setting& element : setting.list()) numbers.push_back(element.number());
  return numbers;
}

int64_t side_before_crop(int64_t side, const Setting& share) {
  if (!(share.number() >= 0.1 && share.number() <= 2)) share.refuse("must be from 0.1 to 2; correct the file");
  return std::clamp<int64_t>(static_cast<int64_t>(static_cast<double>(side) / share.number()), 1, kLongestSide);
}

void refuse_image_setting(const Setting& setting, std::string_view value) {
  setting.refuse(fmt::format("is {}, which is not supported; {}", value, kPrepareFirst));
}

}  // namespace burnish::data
