#include "data/image/preparation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/settings.h"

namespace burnish::data {
namespace {

constexpr int64_t kLongestSide = 1 << 14;

int64_t side_in(const Setting& setting) {
  if (setting.count() < 1 || setting.count() > kLongestSide)
    setting.refuse("is no size for an image; correct the file");
  return setting.count();
}

int64_t side_before_crop(int64_t side, const Setting& share) {
  if (!(share.number() > 0.1 && share.number() <= 1)) share.refuse("must be from 0.1 to 1; correct the file");
  return static_cast<int64_t>(static_cast<double>(side) / share.number());
}

std::vector<double> numbers_in(const Setting& setting) {
  if (setting.is_number()) return {setting.number()};
  std::vector<double> numbers;
  for (const Setting& element : setting.list()) numbers.push_back(element.number());
  return numbers;
}

// From 224, {"shortest_edge": 224} or {"height": 224, "width": 224}.
std::pair<int64_t, int64_t> sides_in(const Setting& size) {
  if (size["height"]) return {side_in(size["height"]), side_in(size["width"])};
  const int64_t side = side_in(size["shortest_edge"] ? size["shortest_edge"] : size);
  return {side, side};
}

void read_sizes(const Setting& file, Preparation& result) {
  constexpr int64_t kUncroppedFrom = 384;  // ConvNeXt's processor, which ResNets use too, stretches from this size on
  const Setting size = file["size"];
  const bool crops = file["crop_size"] && file["do_center_crop"].flag_or(true);
  if (!size && !crops) return;
  std::tie(result.height, result.width) = sides_in(crops ? file["crop_size"] : size);
  if (!size || !file["do_resize"].flag_or(true)) return;
  if (size["height"]) {
    std::tie(result.stretched_height, result.stretched_width) = sides_in(size);
  } else if (file["crop_pct"] && !crops) {
    if (result.height < kUncroppedFrom) result.shorter_side = side_before_crop(result.height, file["crop_pct"]);
  } else if (crops || size["shortest_edge"]) {
    result.shorter_side = sides_in(size).first;
  }
}

Preparation from_transformers(const Setting& file) {
  Preparation result{.rounds_margin_down = true, .origin = file.file()};
  read_sizes(file, result);
  if (const Setting filter = file["resample"]) {
    if (filter.count() > static_cast<int>(Filter::Bicubic)) filter.refuse("is not supported; make it 0, 1, 2 or 3");
    result.filter = static_cast<Filter>(filter.count());
  }
  if (file["rescale_factor"]) result.scale = file["rescale_factor"].number();
  if (!file["do_rescale"].flag_or(true)) result.scale = 1;
  for (const char* key : {"rescale_offset", "do_pad", "apply_ocr"}) {
    if (file[key].flag_or(false)) file[key].refuse("is not supported; prepare the images first, and give an array");
  }
  if (file["do_normalize"].flag_or(true)) {
    if (file["image_mean"]) result.mean = numbers_in(file["image_mean"]);
    if (file["image_std"]) result.deviation = numbers_in(file["image_std"]);
  }
  result.is_bgr = file["do_flip_channel_order"].flag_or(false);
  return result;
}

Preparation from_timm(const Setting& config) {
  Preparation result{
      .mean = numbers_in(config["mean"]), .deviation = numbers_in(config["std"]), .origin = config.file()};
  if (config["interpolation"].text_or("") == "bicubic") result.filter = Filter::Bicubic;
  const std::vector<Setting> size = config["input_size"].list();
  if (size.size() != 3) return result;
  result.height = side_in(size[1]);
  result.width = side_in(size[2]);
  if (config["crop_pct"])
    result.shorter_side = side_before_crop(std::min(result.height, result.width), config["crop_pct"]);
  return result;
}

Preparation defaults_for(const std::string& model) {
  if (const Setting file = settings_beside(model, "preprocessor_config.json")) return from_transformers(file);
  if (const Setting config = settings_beside(model, "config.json")["pretrained_cfg"]) return from_timm(config);
  return {};
}

int64_t settled_side(int64_t declared, int64_t asked, int64_t by_default) {
  if (declared > 0 && asked > 0 && asked != declared) {
    reject("the image size asks for {} pixels where the model fixes {}; leave the image size out", asked, declared);
  }
  const int64_t side = declared > 0 ? declared : asked > 0 ? asked : by_default;
  if (side == 0) reject("the model takes images of any size; give the image size, such as --image-size 224");
  return side;
}

// At another size than the file's, the same share of the picture is kept.
void settle_size(Preparation& result, int64_t height, int64_t width, const DatasetOptions& options) {
  const std::vector<int64_t>& asked = options.image_size;
  const auto is_side = [](int64_t side) { return side >= 1 && side <= kLongestSide; };
  if (asked.size() > 2 || !std::ranges::all_of(asked, is_side) || (options.resize != 0 && !is_side(options.resize))) {
    reject("the image size is one or two numbers, and the length to resize to is one, each from 1 to {}", kLongestSide);
  }
  height = settled_side(height, asked.empty() ? 0 : asked.front(), result.height);
  width = settled_side(width, asked.empty() ? 0 : asked.back(), result.width);
  const auto in_proportion = [](int64_t length, int64_t now, int64_t before) {
    return length == 0 ? now : std::max(now, length * now / before);
  };
  result.stretched_height = in_proportion(result.stretched_height, height, result.height);
  result.stretched_width = in_proportion(result.stretched_width, width, result.width);
  if (result.shorter_side > 0) {
    result.shorter_side =
        in_proportion(result.shorter_side, std::min(height, width), std::min(result.height, result.width));
  }
  if (options.resize > 0 && options.resize < std::min(height, width)) {
    reject("images resized to {} are too small to cut {}x{} from; resize to at least that", options.resize, height,
           width);
  }
  if (options.resize > 0) result.shorter_side = options.resize;
  result.height = height;
  result.width = width;
}

void settle_levels(Preparation& result, const DatasetOptions& options) {
  if (!options.mean.empty()) result.mean = options.mean;
  if (!options.std.empty()) result.deviation = options.std;
  for (std::vector<double>* numbers : {&result.mean, &result.deviation}) {
    if (numbers->size() == 1) numbers->assign(result.channels, double{numbers->front()});
    const auto is_usable = [&](double x) { return std::isfinite(x) && (numbers == &result.mean || x > 0); };
    if (std::ssize(*numbers) != result.channels || !std::ranges::all_of(*numbers, is_usable)) {
      reject(
          "the mean {} and std {} do not suit images of {} channel(s); give one number or one for each, with std above "
          "0",
          result.mean, result.deviation, result.channels);
    }
  }
}

}  // namespace

Preparation preparation_for(int64_t channels, int64_t height, int64_t width, bool takes_bytes,
                            const DatasetOptions& options) {
  Preparation result = defaults_for(options.model);
  if (channels > 0) result.channels = channels;
  settle_size(result, height, width, options);
  if (takes_bytes) {
    if (!options.mean.empty() || !options.std.empty())
      reject("the model takes whole pixels; leave the mean and std out");
    result.scale = 1;
    result.mean = {0};
    result.deviation = {1};
  }
  settle_levels(result, options);
  for (const std::string& kind : options.augment) {
    if (kind != "flip" && kind != "crop") reject("there is no augmentation named '{}'; there are flip and crop", kind);
    (kind == "flip" ? result.flips : result.crops) = true;
  }
  return result;
}

bool has_image_options(const DatasetOptions& options) {
  return !options.image_size.empty() || options.resize != 0 || !options.mean.empty() || !options.std.empty() ||
         !options.augment.empty();
}

std::string Preparation::describe() const {
  std::string text = shorter_side > 0 ? fmt::format("scaled to {} on the shorter side", shorter_side)
                                      : fmt::format("stretched to {}x{}", stretched_height, stretched_width);
  if (shorter_side > 0 || stretched_height != height || stretched_width != width) {
    text += fmt::format(" and cut to {}x{}", height, width);
  }
  text += fmt::format(", with pixels from 0 to {:.4g}", 255 * scale);
  const bool normalizes = std::ranges::count(mean, 0) < channels || std::ranges::count(deviation, 1) < channels;
  text += normalizes ? fmt::format(", mean {:.4g} and std {:.4g}", fmt::join(mean, ","), fmt::join(deviation, ","))
                     : " and no mean or std";
  return origin.empty() ? text : fmt::format("{} (defaults from {})", text, origin);
}

}  // namespace burnish::data
