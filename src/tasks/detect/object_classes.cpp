#include "tasks/detect/object_classes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "data/boxes/box_table.h"
#include "data/text.h"
#include "model/class_names.h"
#include "tasks/supervised/supervised.h"

namespace burnish::tasks {
namespace {

// PaddleOCR's and RapidLayout's files have a name on each line.
constexpr const char* kLinesKey = "character";

// Names such as "0" and "1" say no more than their places do.
std::vector<std::string> if_telling(std::vector<std::string> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(i) && names[i] != fmt::format("class{}", i)) return names;
  }
  return {};
}

std::vector<std::string> names_in_other_keys(const importer::Metadata& metadata) {
  std::vector<std::string> names;
  if (metadata.contains(kLinesKey)) {
    for (const auto line : std::views::split(data::trimmed(metadata.at(kLinesKey)), '\n'))
      names.emplace_back(data::trimmed({line.begin(), line.end()}));
  } else if (metadata.contains("names")) {  // a Python list, as YOLOv5 may write
    std::string list = metadata.at("names");
    std::ranges::replace(list, '\'', '"');
    names = model::names_in_list(list);
  }
  return names;
}

int64_t place_of_name(const std::string& name, const std::vector<std::string>& names) {
  auto found = std::ranges::find(names, name, data::composed);
  if (found == names.end())
    found = std::ranges::find_if(names, [&](const std::string& other) { return data::same_word(name, other); });
  return found == names.end() ? -1 : found - names.begin();
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  return fmt::format("{:?}{}", fmt::join(names | std::views::take(kShown), ", "), names.size() > kShown ? ", ..." : "");
}

}  // namespace

ObjectClasses ObjectClasses::of_model(const Job& job, int64_t count) {
  std::vector<std::string> names = known_class_names(job, count);
  if (names.empty()) names = names_in_other_keys(job.network.metadata);
  if (std::ssize(names) != count) names.clear();
  return {count, if_telling(names)};
}

ObjectClasses ObjectClasses::asked_for(const Job& job, const data::Column& column) {
  const data::Boxes& boxes = *column.as<data::Boxes>();
  const int64_t asked = job.options.count_classes ? std::ssize(boxes.first_places) : job.options.classes;
  if (asked < 1 || asked > data::BoxTable::kMostLabels)
    reject("the number of classes must be from 1 to {}, not {}", data::BoxTable::kMostLabels, asked);
  std::vector<std::string> names = if_telling(boxes.names);
  if (names.empty() || std::ssize(names) == asked) return {asked, names};
  std::vector<std::string> used;
  for (size_t label = 0; label < names.size(); ++label) {
    if (!boxes.first_places[label].empty()) used.push_back(names[label]);
  }
  if (std::ssize(used) == asked) return {asked, used};
  reject("{}: it has {} classes, {}, and not {}; give --classes {} or --classes auto", column.place, names.size(),
         some_of(names), asked, names.size());
}

bool ObjectClasses::adopt_names(const data::Column& column) {
  std::vector<std::string> given = if_telling(column.as<data::Boxes>()->names);
  if (!names.empty() || std::ssize(given) != count) return false;
  names = std::move(given);
  return true;
}

std::vector<int64_t> ObjectClasses::places_among(const ObjectClasses& old) const {
  if (names.empty() || old.names.empty()) return count == old.count ? all_axes(count) : Axes(count, -1);
  std::vector<int64_t> places;
  places.reserve(names.size());
  for (const std::string& name : names) places.push_back(place_of_name(name, old.names));
  return places;
}

std::vector<int64_t> ObjectClasses::classes_of_labels(const data::Column& column, std::string_view advice) const {
  const data::Boxes& boxes = *column.as<data::Boxes>();
  const ObjectClasses labels{std::ssize(boxes.first_places), if_telling(boxes.names)};
  if (!labels.names.empty() && names.empty() && labels.count != count) {
    reject("{}: it has {} classes, {}, and the model has {} with no names; give data with as many{}", column.place,
           labels.count, some_of(labels.names), count, advice);
  }
  std::vector<int64_t> places =
      labels.names.empty() || labels.names == names ? all_axes(labels.count) : labels.places_among(*this);
  for (size_t label = 0; label < places.size(); ++label) {
    if (boxes.first_places[label].empty() || (places[label] >= 0 && places[label] < count)) continue;
    if (labels.names.empty())
      reject("{}: the class is {}, but the model's are 0 to {}; correct it{}", boxes.first_places[label], label,
             count - 1, advice);
    reject("{}: the class {:?} is none of the model's, which are {}; correct it{}", boxes.first_places[label],
           labels.names[label], some_of(names), advice);
  }
  return places;
}

void ObjectClasses::replace_in(model::Network& network) const {
  model::replace_classes(network, names, count);
  if (!network.metadata.contains(kLinesKey)) return;
  network.metadata[kLinesKey] =
      names.empty() ? fmt::to_string(fmt::join(all_axes(count), "\n")) : fmt::to_string(fmt::join(names, "\n"));
}

bool ObjectClasses::has_mirror_images() const {
  const auto is_named = [&](std::string_view side) {
    return std::ranges::any_of(names, [&](const std::string& name) {
      return !std::ranges::search(name, side, {}, [](unsigned char letter) { return std::tolower(letter); }).empty();
    });
  };
  return is_named("left") && is_named("right");
}

}  // namespace burnish::tasks
