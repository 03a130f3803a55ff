#include <algorithm>

#include "data/image/preparation.h"
#include "data/settings_record.h"

namespace burnish::data {
namespace {

constexpr int64_t kPreparationVersion = 1;

void list_fields(Preparation& fields, SettingsRecord& record) {
  const auto rounding = [&](const char* name, Rounding& value) {
    record.field(name, value, {"down", "nearest", "up"});
  };
  const auto side = [&](const char* name, int64_t& value, int64_t least = 0) {
    record.field(name, value, least, kLongestSide);
  };
  record.field("channels", fields.channels, 1, 3);
  record.field("centre_share", fields.centre_share);
  record.field("resize", fields.resize, {"none", "stretch", "shorter_side", "fit", "shrink", "cover", "closest"});
  side("resize_height", fields.target.height);
  side("resize_width", fields.target.width);
  side("shorter_side", fields.shorter_side);
  side("longer_side", fields.longer_side);
  rounding("size_rounding", fields.size_rounding);
  side("size_multiple", fields.size_multiple, 1);
  rounding("multiple_rounding", fields.multiple_rounding);
  record.field("filter", fields.filter, {"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"});
  record.field("antialias", fields.antialias);
  side("height", fields.canvas.height);
  side("width", fields.canvas.width);
  side("pad_multiple", fields.pad_multiple, 1);
  side("least_padding", fields.least_padding);
  record.field("anchor", fields.anchor, {"centre", "top_left"});
  rounding("crop_rounding", fields.crop_rounding);
  record.field("padding", fields.padding, {"colour", "zero", "mirror"});
  record.field("pad_colour", fields.pad_colour);
  record.field("scale", fields.scale);
  record.field("mean", fields.mean);
  record.field("std", fields.deviation);
  record.field("bgr", fields.is_bgr);
  record.field("whole_numbers", fields.whole_numbers);
  record.field("reduces_labels", fields.reduces_labels);
}

void require_consistent(const Preparation& read, const Setting& stored) {
  const auto require = [&](bool holds, const char* name, const std::string& kind) {
    if (!holds) stored[name].refuse("must be " + kind + "; correct the file");
  };
  const auto is_positive = [](double number) { return number > 0; };
  const auto is_level = [](double number) { return number >= 0 && number <= 255; };
  const bool needs_target = read.resize != Resize::None && read.resize != Resize::ShorterSide;
  require(read.channels != 2, "channels", "1 or 3");
  require(read.centre_share >= 0 && read.centre_share <= 1, "centre_share", "from 0 to 1");
  require(!needs_target || read.target.height > 0, "resize_height", "above 0");
  require(!needs_target || read.target.width > 0, "resize_width", "above 0");
  require(read.resize != Resize::ShorterSide || read.shorter_side > 0, "shorter_side", "above 0");
  require((read.canvas.height == 0) == (read.canvas.width == 0), "width", "0 if the height is, and only then");
  require(read.scale > 0, "scale", "above 0");
  require(std::ssize(read.mean) == read.channels, "mean", "a number for each channel");
  require(std::ssize(read.deviation) == read.channels && std::ranges::all_of(read.deviation, is_positive), "std",
          "a number above 0 for each channel");
  require(std::ssize(read.pad_colour) == read.channels && std::ranges::all_of(read.pad_colour, is_level), "pad_colour",
          "a number from 0 to 255 for each channel");
}

}  // namespace

std::string to_json(const Preparation& preparation) {
  Preparation fields = preparation;
  SettingsRecord record(kPreparationVersion);
  list_fields(fields, record);
  return record.finish_writing();
}

Preparation preparation_from(const Setting& stored) {
  Preparation preparation;
  SettingsRecord record(stored, kPreparationVersion);
  list_fields(preparation, record);
  record.finish_reading();
  require_consistent(preparation, stored);
  return preparation;
}

}  // namespace burnish::data
