#include "tasks/segment/classes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <ranges>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/text.h"
#include "model/adapt/head.h"
#include "model/class_names.h"
#include "tasks/supervised/supervised.h"

namespace burnish::tasks {
namespace {

constexpr int64_t kMostMaskClasses = 1000;

// In a mask's folder, in the one that holds that, or above the split that either is.
std::string names_file_for(const PictureColumn& masks) {
  std::error_code ignored;
  std::filesystem::path folder = masks.place_of(0);
  for (int levels = 2; masks.is_files() && levels > 0 && folder.has_relative_path();) {
    folder = folder.parent_path();
    if (std::filesystem::is_regular_file(folder / "classes.txt", ignored)) return folder / "classes.txt";
    if (data::split_named(folder.filename().string()).empty()) --levels;
  }
  return {};
}

std::vector<std::string> names_in_file(const std::string& path) {
  const Array text = data::decoded_text(data::read_bytes(path), path);
  std::vector<std::string> names;
  for (const auto line : std::views::split(data::text_of(text), '\n')) {
    std::string_view name(line.begin(), line.end());
    if (name.ends_with('\r')) name.remove_suffix(1);
    names.push_back(data::composed(data::trimmed(name)));
  }
  while (!names.empty() && names.back().empty()) names.pop_back();
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || std::ranges::count(names, names[i]) > 1 || std::ssize(names) > kMostMaskClasses)
      reject("{}: line {} names no class of its own; give one name a line, for up to {} classes", path, i + 1,
             kMostMaskClasses);
  }
  return names;
}

int64_t scores_per_pixel(const PictureJob& pictures) {
  const ir::Value output = pictures.trial_output();
  const int64_t axis = pictures.channel_axis(output);
  return axis == 0 ? 1 : output.dim(axis);
}

void rebuild_last_layer(const PictureJob& pictures, int64_t outputs) {
  Job& job = pictures.job;
  const auto refuse = [&]() -> Type {
    reject("{}: it does not end in a 1x1 convolution, so its classes cannot be changed; export it with {} outputs",
           job.network.file().name(), outputs);
  };
  model::Network adapted = job.network;
  model::replace_head(adapted, {.outputs = outputs, .seed = job.options.seed, .features = refuse}, job.options.notes);
  job.network = std::move(adapted);
  job.network_changed();
  if (!pictures.trial_output() || scores_per_pixel(pictures) != outputs) refuse();
}

// A model that learnt from ADE20K's masks has no class for their 0. New classes owe nothing to that.
MaskCoding coding_for(const PictureJob& pictures, const std::optional<MaskCensus>& census, int64_t classes,
                      std::string_view advice) {
  const Job& job = pictures.job;
  if (job.recorded && job.recorded->task == job.recipe.task) {
    if (const auto recorded = MaskCoding::recorded_in(job.recorded->settings, classes)) return *recorded;
  }
  if (pictures.resolved.preparation.reduces_labels && !job.network.head && classes > 2) {
    MaskCoding coding = MaskCoding::of_indices(classes + 1);
    coding.values.erase(coding.values.begin());
    coding.voids.push_back(0);
    return coding;
  }
  if (!census) return MaskCoding::of_indices(classes);
  if (const auto fitted = MaskCoding::fitted_to(*census, classes)) return *fitted;
  const MaskCoding counted = MaskCoding::counted_in(*census);
  const int32_t last = counted.values.back();
  reject("{}: it holds the value {}; the masks have {} classes, {}{}, but the model has {}; correct the masks{}",
         PictureColumn::of(*job.target(), job.table)->place_of(census->values.at(last).first_row), value_text(last),
         counted.classes(), fmt::join(counted.values | std::views::take(20) | std::views::transform(value_text), ", "),
         counted.classes() > 20 ? " and more" : "", classes, advice);
}

bool has_word(std::string name, std::string_view word) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name.find(word) != std::string::npos;
}

}  // namespace

MaskClasses MaskClasses::settle(const PictureJob& pictures) {
  Job& job = pictures.job;
  MaskClasses result;
  std::string names_file;
  std::vector<std::string> listed;
  if (job.purpose != Purpose::Predict) {
    const PictureColumn masks = *PictureColumn::of(*job.target(), job.table);
    result.census = MaskCensus::of(masks, pictures.pictures, job.network.target.threads);
    names_file = names_file_for(masks);
    if (!names_file.empty()) listed = names_in_file(names_file);
    if (const auto* boxes = job.target()->as<data::Boxes>()) {
      listed = boxes->names;
      listed.insert(listed.begin(), "background");
    }
  }
  int64_t outputs = scores_per_pixel(pictures);
  if (job.options.wants_new_head() && !job.network.head) {
    const int64_t counted = !listed.empty() ? std::ssize(listed) : MaskCoding::counted_in(*result.census).classes();
    if (job.options.count_classes && result.census->values.size() < 2)
      reject("{}: every pixel of every mask has one value, so there is nothing to tell apart; give masks of objects",
             job.table.source);
    outputs = !job.options.count_classes     ? job.options.classes
              : counted <= 2 && outputs == 1 ? 1
                                             : std::max<int64_t>(counted, 2);
    if (outputs <= kMostMaskClasses) rebuild_last_layer(pictures, outputs);
  }
  if (outputs > kMostMaskClasses)
    reject("{}: it would have {} classes for each pixel, and the most is {}", job.network.file().name(), outputs,
           kMostMaskClasses);
  const int64_t classes = std::max<int64_t>(outputs, 2);
  result.advice = job.purpose != Purpose::Train ? ", or train the model on them first, with --classes auto"
                  : job.options.count_classes   ? ""
                                                : ", or give the model a new last layer with --classes auto";
  result.coding = coding_for(pictures, result.census, classes, result.advice);
  result.coding.record_in(job.recipe.settings);

  if (listed.size() == 1 && classes == 2) listed.insert(listed.begin(), "background");
  result.names = known_class_names(job, classes);
  if (!listed.empty() && (std::ssize(listed) != classes || (!result.names.empty() && listed != result.names)))
    reject("{}: its {} classes are {}, but the model has {}; correct the names{}",
           names_file.empty() ? job.table.source : names_file, listed.size(), listed,
           result.names.empty() ? fmt::to_string(classes) : fmt::format("{}", result.names), result.advice);
  if (result.names.empty()) result.names = listed;
  if (job.network.head) model::replace_classes(job.network, result.names, classes);
  if (!result.names.empty()) model::name_classes(job.network, result.names);
  for (size_t i = result.names.size(); i < result.coding.values.size(); ++i)
    result.names.push_back(value_text(result.coding.values[i]));
  return result;
}

std::vector<double> MaskClasses::pixel_counts(const MaskCoding& of_census) const {
  std::vector<double> counts(coding.classes());
  for (const auto& [value, total] : census->values) {
    if (const int32_t label = *of_census.class_of(value); label >= 0) counts[label] += total.pixels;
  }
  return counts;
}

// A class that keeps to one side, as the left lung does, is told from its twin by nothing else.
std::string MaskClasses::why_not_flipped() const {
  constexpr double kLeastOffset = 0.05;
  const auto any_named = [&](std::string_view word) {
    return std::ranges::any_of(names, [&](const std::string& name) { return has_word(name, word); });
  };
  if (any_named("left") && any_named("right")) return "the classes' names tell left from right";
  for (const auto& [value, total] : census->values) {
    const auto masks = static_cast<double>(total.masks);
    const double mean = total.offsets / masks;
    if (total.masks > 2 && std::abs(mean) > kLeastOffset && 2 * mean * mean > total.squared_offsets / masks)
      return fmt::format("the value {} keeps to the {} of the masks", value_text(value), mean < 0 ? "left" : "right");
  }
  return {};
}

}  // namespace burnish::tasks
