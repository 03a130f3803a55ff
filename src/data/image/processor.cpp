#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "data/image/placement.h"
#include "data/image/processor_classes.h"
#include "data/image/sources.h"

namespace burnish::data {
namespace {

// Keys that early releases wrote under another name.
constexpr auto kOldNames = std::to_array<std::pair<std::string_view, const char*>>({
    {"do_flip_channel_order", "do_flip_channels"},
    {"do_pad", "pad_and_return_pixel_mask"},
    {"do_rescale", "rescale"},
});

// Any other switch that is on asks for a step that is not implemented.
constexpr auto kKnownSwitches = std::to_array<std::string_view>(
    {"do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_pad", "do_flip_channel_order", "do_flip_channels",
     "do_convert_rgb", "do_convert_annotations", "do_reduce_labels"});

void refuse_unknown_switches(const Setting& file) {
  file.for_each_key([](const std::string& key, const Setting& value) {
    const bool is_switch = key.starts_with("do_") || key.starts_with("apply_") || key == "use_square_size";
    if (is_switch && value.is_flag() && value.flag_or(false) && std::ranges::count(kKnownSwitches, key) == 0) {
      refuse_image_setting(value, "true");
    }
  });
}

// From 224, [224, 224] or {"height": 224, "width": 224}.
Size size_in(const Setting& size) {
  if (size.is_object()) return {side_in(size["height"]), side_in(size["width"])};
  const std::vector<Setting> sides = size.is_list() ? size.list() : std::vector{size};
  if (sides.empty() || sides.size() > 2) size.refuse("must be a height and a width; correct the file");
  return {side_in(sides.front()), side_in(sides.back())};
}

// Follows the steps of a processor's class, with the settings of its file.
class ProcessorReader {
 public:
  ProcessorReader(const Setting& file, const Setting& config) : file_(file), class_(processor_class_of(file, config)) {}

  Preparation read() {
    result_.is_bgr = is_on("do_flip_channel_order");
    result_.reduces_labels = file_["do_reduce_labels"].flag_or(file_["reduce_labels"].flag_or(false));
    read_filter();
    read_levels();
    if (is_on("do_resize"))
      read_size();
    else
      result_.resize = Resize::None;
    if (is_on("do_center_crop")) read_crop();
    if (is_on("do_pad")) read_padding();
    read_quirks();
    if (result_.follows_picture() && result_.resize == Resize::Stretch) result_.canvas = result_.target;
    return result_;
  }

 private:
  using enum ProcessorSteps;

  // Absent if the class does not read it.
  Setting setting(const std::string& key) const {
    Setting by_default = class_.defaults[key];
    if (!by_default) return by_default;
    if (file_[key]) return file_[key];
    for (const auto& [name, old] : kOldNames) {
      if (name == key && file_[old]) return file_[old];
    }
    return by_default;
  }

  bool is_on(const std::string& key) const { return setting(key).flag_or(false); }
  bool has(const std::string& key) const { return setting(key) && !setting(key).is_flag(); }

  void read_filter() {
    const Setting filter = setting("resample");
    if (filter.count() > static_cast<int>(Filter::Hamming))
      refuse_image_setting(filter, fmt::to_string(filter.count()));
    result_.filter = static_cast<Filter>(filter.count());
  }

  void read_levels() {
    result_.scale = is_on("do_rescale") ? setting("rescale_factor").number() : 1;
    if (!(result_.scale > 0 && std::isfinite(result_.scale))) {
      setting("rescale_factor").refuse("must be above 0; correct the file");
    }
    if (is_on("do_normalize")) {
      result_.mean = numbers_in(setting("image_mean"));
      result_.deviation = numbers_in(setting("image_std"));
    }
    if (is_on("do_rescale") && is_on("rescale_offset")) {
      for (double& mean : result_.mean) mean += 1;
    }
    if (is_on("include_top")) {  // which divides by the deviation once more
      result_.deviation = numbers_in(setting("image_std"));
      for (double& deviation : result_.deviation) deviation *= is_on("do_normalize") ? deviation : 1;
    }
  }

  void read_stated_size() {
    const Setting size = setting("size");
    if (size["max_height"]) {
      result_.resize = Resize::Fit;
      result_.target = {side_in(size["max_height"]), side_in(size["max_width"])};
    } else if (size["shortest_edge"] || (size.is_number() && !is_on("default_to_square"))) {
      result_.resize = Resize::ShorterSide;
      result_.shorter_side = side_in(size.is_number() ? size : size["shortest_edge"]);
      if (size["longest_edge"]) result_.longer_side = side_in(size["longest_edge"]);
      if (size.is_number() && has("max_size")) result_.longer_side = side_in(setting("max_size"));
    } else {
      if (size["longest_edge"]) refuse_image_setting(size, "a longest_edge alone");
      result_.target = size_in(size);
    }
  }

  void read_size() {
    if (has("size") && class_.steps != PaddleClassifier) read_stated_size();
    if (has("size_divisor") && class_.steps != Dpt && setting("size_divisor").count() > 0) {
      result_.size_multiple = side_in(setting("size_divisor"));
    }
    switch (class_.steps) {
      case ConvNext:
        return read_convnext_size();
      case PoolFormer:
        return read_poolformer_size();
      case Dpt:
        return read_dpt_size();
      case PaddleText:
        return read_text_detector_size();
      case Levit:
        result_.shorter_side = std::min(static_cast<int64_t>(256.0 / 224 * result_.shorter_side), kLongestSide);
        break;
      case Glpn:
        result_.resize = Resize::None;
        result_.multiple_rounding = Rounding::Down;
        break;
      case Yolos:
        result_.size_multiple = result_.resize == Resize::ShorterSide ? 16 : 1;
        result_.multiple_rounding = Rounding::Down;
        break;
      case PaddleClassifier:
        result_.resize = Resize::ShorterSide;
        result_.shorter_side = side_in(setting("resize_short"));
        result_.size_rounding = Rounding::Nearest;
        break;
      default:
        break;
    }
    if (result_.resize == Resize::Stretch) stretch_to_multiple(Rounding::Up);
  }

  // A stretched size is the same for every picture, so it is rounded here.
  void stretch_to_multiple(Rounding rounding) {
    for (int64_t* side : {&result_.target.height, &result_.target.width}) {
      if (*side > 0)
        *side =
            std::min(rounded_to_multiple(static_cast<double>(*side), result_.size_multiple, rounding), kLongestSide);
    }
    result_.size_multiple = 1;
  }

  void read_convnext_size() {
    constexpr int64_t kUncroppedFrom = 384;
    const int64_t side = result_.resize == Resize::ShorterSide ? result_.shorter_side : result_.target.height;
    if (side == 0 || setting("size")["height"]) return;
    const bool crops = side < kUncroppedFrom;
    result_.canvas = {side, side};
    result_.resize = crops ? Resize::ShorterSide : Resize::Stretch;
    result_.shorter_side = crops ? side_before_crop(side, setting("crop_pct")) : 0;
    result_.longer_side = 0;
    result_.target = crops ? Size() : result_.canvas;
  }

  void read_poolformer_size() {
    const Size size =
        result_.resize == Resize::ShorterSide ? Size{result_.shorter_side, result_.shorter_side} : result_.target;
    if (size.height == 0) return;
    const Size larger{side_before_crop(size.height, setting("crop_pct")),
                      side_before_crop(size.width, setting("crop_pct"))};
    const bool is_square = size.height == size.width;
    result_.resize = is_square ? Resize::ShorterSide : Resize::Stretch;
    result_.shorter_side = is_square ? larger.height : 0;
    result_.longer_side = 0;
    result_.target = is_square ? Size() : larger;
  }

  void read_dpt_size() {
    result_.target = size_in(setting("size"));
    result_.resize = is_on("keep_aspect_ratio") ? Resize::Closest : Resize::Stretch;
    result_.size_multiple = side_in(setting("ensure_multiple_of"));
    result_.multiple_rounding = Rounding::Nearest;
    if (result_.resize == Resize::Stretch) stretch_to_multiple(Rounding::Nearest);
  }

  void read_text_detector_size() {
    const std::string kind = setting("limit_type").text();
    if (kind != "max" && kind != "resize_long") refuse_image_setting(setting("limit_type"), fmt::format("{:?}", kind));
    const int64_t side = std::min<int64_t>(side_in(setting("limit_side_len")), side_in(setting("max_side_limit")));
    result_.resize = kind == "max" ? Resize::Shrink : Resize::Fit;
    result_.target = {side, side};
    result_.size_multiple = 32;
    result_.multiple_rounding = Rounding::Nearest;
  }

  void read_crop() {
    if (!has("crop_size")) file_["crop_size"].refuse("is missing, though do_center_crop is on; correct the file");
    const Size crop = size_in(setting("crop_size"));
    if (class_.steps == Perceiver) {  // which crops first, by the ratio of the two sizes
      const Size size = size_in(setting("size"));
      if (size.height != size.width || crop.height != crop.width || size.height > crop.height) {
        refuse_image_setting(setting("crop_size"), "not a square around the size");
      }
      result_.centre_share = static_cast<double>(size.height) / static_cast<double>(crop.height);
      return;
    }
    // Two crops are one, if the second has equal margins.
    const auto lies_within = [](int64_t inner, int64_t outer) { return inner <= outer && (outer - inner) % 2 == 0; };
    if (!result_.follows_picture() &&
        !(lies_within(crop.height, result_.canvas.height) && lies_within(crop.width, result_.canvas.width))) {
      refuse_image_setting(setting("crop_size"), "a second crop with unequal margins");
    }
    result_.canvas = crop;
    if (result_.resize == Resize::Stretch && result_.target.height == 0) result_.target = crop;
  }

  void read_padding() {
    const bool is_cropped = !result_.follows_picture();
    if (is_cropped && (has("pad_size") || class_.steps == Sapiens)) {
      refuse_image_setting(setting("do_pad"), "on as well as do_center_crop");
    }
    if (is_cropped) return;  // to the largest of a batch, in which all are alike
    if (class_.steps == Sapiens) {
      if (result_.resize == Resize::Stretch) result_.resize = Resize::Fit;
      result_.canvas = result_.target;
    } else if (class_.steps == Eomt) {
      if (result_.shorter_side == 0 || result_.shorter_side != result_.longer_side) {
        refuse_image_setting(setting("do_pad"), "on with a shortest_edge and a longest_edge that differ");
      }
      result_.anchor = Anchor::TopLeft;
      result_.canvas = {result_.shorter_side, result_.shorter_side};
    } else if (class_.steps == Swin2Sr) {
      result_.anchor = Anchor::TopLeft;
      result_.padding = Padding::Mirror;
      result_.pad_multiple =
          side_in(has("pad_size") && !file_["size_divisor"] ? setting("pad_size") : setting("size_divisor"));
      result_.least_padding = 1;
    } else if (class_.steps == Dpt) {
      result_.padding = Padding::Zero;
      if (has("size_divisor")) result_.pad_multiple = side_in(setting("size_divisor"));
      if (result_.resize == Resize::Stretch) result_.canvas = padded_size(result_.target, result_);
    } else {
      result_.anchor = Anchor::TopLeft;
      result_.padding = Padding::Zero;
      if (has("pad_size")) result_.canvas = size_in(setting("pad_size"));
    }
  }

  void read_quirks() {
    if (class_.steps == PaddleLayout) result_.antialias = false;
    if (class_.steps == PaddleClassifier || class_.steps == PaddleText) result_.is_bgr = true;
  }

  Setting file_;
  ProcessorClass class_;
  Preparation result_{.crop_rounding = Rounding::Down};
};

}  // namespace

Preparation from_transformers(const Setting& file, const Setting& config) {
  ProcessorReader reader(file, config);
  refuse_unknown_switches(file);
  return reader.read();
}

}  // namespace burnish::data
