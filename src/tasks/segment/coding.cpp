#include "tasks/segment/coding.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <ranges>

#include "core/errors.h"
#include "feed/batch.h"

namespace burnish::tasks {
namespace {

constexpr const char* kValuesSetting = "mask_values";
constexpr const char* kVoidsSetting = "void_values";

std::vector<int32_t> values_of(const MaskCensus& census, bool with_white) {
  std::vector<int32_t> values;
  for (const auto& [value, total] : census.values) {
    if (with_white || value != kWhiteValue) values.push_back(value);
  }
  return values;
}

// 255 is void among numbers that count, such as 0, 1 and 2. It is a class among greys and colours that are for the eye.
bool has_void(const MaskCensus& census) {
  const std::vector<int32_t> others = values_of(census, false);
  const auto are_neighbours = [](int32_t value, int32_t next) { return next == value + 1 && next < kWhiteValue; };
  return census.values.contains(kWhiteValue) && !others.empty() && others.back() < kWhiteValue &&
         (others.front() == 1 || std::ranges::adjacent_find(others, are_neighbours) != others.end());
}

std::string values_text(const std::vector<int32_t>& values) {
  return fmt::to_string(fmt::join(std::views::transform(values, value_text), ","));
}

std::vector<int32_t> parsed_values(const std::string& text) {
  std::vector<int32_t> values;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view word(part.begin(), part.end());
    const bool is_colour = word.starts_with('#');
    int32_t value = -1;
    const auto [end, error] =
        std::from_chars(word.data() + (is_colour ? 1 : 0), word.data() + word.size(), value, is_colour ? 16 : 10);
    if (error != std::errc() || end != word.data() + word.size() || value < 0 || value >= data::Mask::kColour)
      reject("the model's recipe has {:?} among the values of its masks; train the model again", word);
    values.push_back(is_colour ? value + data::Mask::kColour : value);
  }
  return values;
}

// Where each mask has at most one of the two, they are two tools' ways to mark the object, and 255 is no void.
void require_one_way_to_mark(const MaskCensus& census, const PictureColumn& masks) {
  if (!census.holds_only({0, 1, kWhiteValue}) || !census.values.contains(1) || !census.values.contains(kWhiteValue))
    return;
  for (int64_t row = census.values.at(kWhiteValue).first_row; row < masks.rows(); ++row) {
    const std::vector<int32_t> labels = masks.mask(row).labels;
    if (std::ranges::count(labels, 1) > 0 && std::ranges::count(labels, kWhiteValue) > 0) return;
  }
  reject("{}: it marks pixels with 255, and {} with 1, and no mask has both; save all masks in one way",
         masks.place_of(census.values.at(kWhiteValue).first_row), masks.place_of(census.values.at(1).first_row));
}

}  // namespace

MaskCoding MaskCoding::of_indices(int64_t classes) {
  MaskCoding coding{std::vector<int32_t>(classes)};
  std::iota(coding.values.begin(), coding.values.end(), 0);
  if (classes > 2 && classes <= kWhiteValue) coding.voids = {kWhiteValue};
  return coding;
}

MaskCoding MaskCoding::counted_in(const MaskCensus& census) {
  if (has_void(census)) return {values_of(census, false), {kWhiteValue}};
  return {values_of(census, true)};
}

std::optional<MaskCoding> MaskCoding::fitted_to(const MaskCensus& census, int64_t classes) {
  const MaskCoding counted = counted_in(census);
  if (counted.classes() == classes) return counted.is_indices() && classes > 2 ? of_indices(classes) : counted;
  const std::vector<int32_t> others = values_of(census, false);
  if (census.holds_only({0, kWhiteValue}) && census.values.contains(kWhiteValue) && classes <= kWhiteValue)
    return classes == 2 ? std::optional(MaskCoding{{0, kWhiteValue}}) : std::nullopt;
  if (others.empty() || others.back() < classes) return of_indices(classes);
  if (std::ssize(others) == classes) return MaskCoding{others, {kWhiteValue}};
  return std::ssize(census.values) == classes ? std::optional(MaskCoding{values_of(census, true)}) : std::nullopt;
}

std::optional<MaskCoding> MaskCoding::recorded_in(const std::map<std::string, std::string>& settings, int64_t classes) {
  if (!settings.contains(kValuesSetting)) return std::nullopt;
  MaskCoding coding{parsed_values(settings.at(kValuesSetting))};
  if (settings.contains(kVoidsSetting)) coding.voids = parsed_values(settings.at(kVoidsSetting));
  return coding.classes() == classes ? std::optional(coding) : std::nullopt;
}

void MaskCoding::record_in(std::map<std::string, std::string>& settings) const {
  settings[kValuesSetting] = values_text(values);
  if (!voids.empty()) settings[kVoidsSetting] = values_text(voids);
}

MaskCoding MaskCoding::for_masks(const MaskCensus& census, const PictureColumn& masks, std::string_view advice) const {
  MaskCoding coding = *this;
  coding.sharpens = census.is_blurred;
  if (classes() == 2 && values[0] == 0 && (values[1] == 1 || values[1] == kWhiteValue)) {
    require_one_way_to_mark(census, masks);
    coding.values[1] = census.values.contains(1) ? 1 : kWhiteValue;
    coding.voids = {kWhiteValue};
  } else if (values.back() < kWhiteValue && census.values.contains(kWhiteValue)) {
    if (census.holds_only({0, kWhiteValue}))
      reject("{}: the masks hold only 0 and 255, which are two classes, but the model has {}; give masks of those{}",
             masks.place_of(census.values.at(kWhiteValue).first_row), classes(), advice);
    coding.voids.push_back(kWhiteValue);
  }
  bool counts = false;
  for (const auto& [value, total] : census.values) {
    const std::optional<int32_t> label = coding.class_of(value);
    if (!label)
      reject("{}: it holds the value {}, which is none of the model's {} classes, {}; correct the mask{}",
             masks.place_of(total.first_row), value_text(value), classes(),
             is_indices() ? fmt::format("0 to {}", classes() - 1) : values_text(values), advice);
    counts = counts || *label != feed::kIgnoredLabel;
  }
  if (!counts) reject("{}: every pixel of this mask and the others is void; give masks of classes", masks.place_of(0));
  return coding;
}

std::optional<int32_t> MaskCoding::class_of(int32_t value) const {
  if (sharpens) value = sharpened(value);
  if (const auto found = std::ranges::find(values, value); found != values.end())
    return static_cast<int32_t>(found - values.begin());
  return std::ranges::count(voids, value) > 0 ? std::optional<int32_t>(feed::kIgnoredLabel) : std::nullopt;
}

data::Mask MaskCoding::classes_in(data::Mask mask) const {
  int32_t last_value = -1, last_class = 0;
  for (int32_t& label : mask.labels) {
    if (label != last_value) {
      const std::optional<int32_t> found = class_of(last_value = label);
      if (!found) reject("a mask changed while it was in use; leave the data as it is until the run ends");
      last_class = *found;
    }
    label = last_class;
  }
  return mask;
}

}  // namespace burnish::tasks
