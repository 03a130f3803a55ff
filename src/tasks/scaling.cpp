#include "tasks/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/errors.h"
#include "onnx/edits/scaling.h"
#include "tasks/evaluation.h"

namespace burnish::tasks {
namespace {

using importer::Scaling;

constexpr std::array kScalingConstants{importer::kInputOffset, importer::kInputScale, importer::kOutputOffset,
                                       importer::kOutputScale};

// Welford's, since a column of dates has a large mean and a small spread.
struct Moments {
  double count = 0, mean = 0, squares = 0, least = INFINITY, most = -INFINITY;

  void add(double value) {
    const double difference = value - mean;
    mean += difference / ++count;
    squares += difference * (value - mean);
    least = std::min(least, value);
    most = std::max(most, value);
  }

  double deviation() const { return std::sqrt(squares / count); }

  // A flag that is seldom set has a small deviation too, but not a small range.
  bool is_far_from_unit() const {
    constexpr double kLarge = 5, kNarrow = 0.25;
    return std::isfinite(squares) &&
           (std::hypot(mean, deviation()) > kLarge || (most > least && most - least < kNarrow));
  }
};

struct TableMoments {
  std::vector<Moments> features;
  Moments target;
};

std::vector<int64_t> spread_samples(const feed::Loader& loader, int64_t most) {
  std::vector<int64_t> samples(std::min(loader.size(), most));
  for (int64_t i = 0; i < std::ssize(samples); ++i) samples[i] = i * loader.size() / std::ssize(samples);
  return samples;
}

TableMoments moments_of(const feed::Loader& loader, bool of_target) {
  constexpr int64_t kMostRows = 20'000, kRowsAtOnce = 256;
  TableMoments moments;
  feed::Batch batch;
  for (const std::vector<int64_t>& samples : loader.batches_of(spread_samples(loader, kMostRows), kRowsAtOnce)) {
    loader.collate(samples, {}, batch);
    const Array rows = batch.inputs[0].converted(DType::Float64);
    moments.features.resize(rows.size() / std::ssize(samples));
    for (int64_t i = 0; i < rows.size(); ++i) moments.features[i % moments.features.size()].add(rows.data<double>()[i]);
    for (int64_t i = 0; of_target && i < batch.targets[0].size(); ++i)
      moments.target.add(batch.targets[0].get<double>(i));
  }
  return moments;
}

Scaling scaling_for(std::span<const Moments> columns, bool only_far) {
  Scaling scaling;
  for (const Moments& column : columns) {
    const bool counts = !only_far || column.is_far_from_unit();
    scaling.offset.push_back(counts ? column.mean : 0);
    scaling.scale.push_back(counts && (!only_far || column.most > column.least) ? column.deviation() : 1);
  }
  return scaling;
}

// Absent if the edit does not apply.
std::optional<model::Network> edited(model::Network network, const std::function<bool(importer::Editor&)>& edit) {
  bool applies = false;
  network.edit([&](importer::Editor& editor) { applies = edit(editor); });
  for (const auto& [name, constant] : scaling_of(network))
    applies = applies && !network.parameters[*network.position_of(name)].info.trains;
  return applies ? std::optional(std::move(network)) : std::nullopt;
}

std::optional<model::Network> with_scaled_input(const model::Network& network, const Scaling& scaling, bool keeps) {
  return edited(network, [&](importer::Editor& editor) { return importer::scale_input(editor, scaling, keeps); });
}

std::optional<model::Network> with_scaled_output(const model::Network& network, const std::string& output,
                                                 const Scaling& scaling) {
  return edited(network, [&](importer::Editor& editor) { return importer::scale_output(editor, output, scaling); });
}

double loss_on_some(const model::Network& network, const Pipeline& pipeline, const feed::Loader& loader) {
  constexpr int64_t kSamples = 512;
  const model::Session session(network);
  try {
    return Evaluator(session, pipeline, loader, Purpose::Score)
        .score(session, loader, spread_samples(loader, kSamples), kSamples)
        .loss;
  } catch (const Error&) {
    return INFINITY;  // what is wrong with the data is reported when it is trained on
  }
}

// A new last layer makes any loss meaningless. But a layer that was fitted to the raw numbers gives results of usual
// size.
bool suits_raw_numbers(model::Network network, std::span<const Moments> features) {
  constexpr double kUsualSize = 5;
  double size = 0;
  network.edit(
      [&](importer::Editor& editor) { size = importer::first_layer_size(editor, scaling_for(features, false)); });
  return size < kUsualSize;
}

}  // namespace

void scale_table(model::Network& network, const Pipeline& pipeline, const feed::Loader& loader, bool scales_target,
                 const Notes& notes) {
  const Recipe& recipe = pipeline.recipe();
  const std::vector<importer::Port>& ports = network.file().inputs();
  if (ports.size() != 1 || !recipe.inputs.features.contains(ports[0].name) || !is_float(ports[0].dtype) ||
      (ports[0].shape && ports[0].shape->size() != 2) || !scaling_of(network).empty() || loader.table.is_batch)
    return;
  scales_target = scales_target && recipe.task == "regress" && !recipe.loss.empty() && recipe.loss != "kl-div" &&
                  recipe.outputs.size() == 1 && !network.head;
  const TableMoments moments = moments_of(loader, scales_target);
  const auto far = std::ranges::count_if(moments.features, &Moments::is_far_from_unit);
  const Scaling inputs = scaling_for(moments.features, true);
  const Scaling target = scaling_for({&moments.target, 1}, true);

  // Of the ways to read the weights, the one with the least loss is what they were made for.
  struct Reading {
    model::Network network;
    bool scales_inputs = false, scales_target = false;
  };
  std::vector<Reading> readings{{network}};
  if (auto scaled = far > 0 ? with_scaled_input(network, inputs, false) : std::nullopt)
    readings.push_back({std::move(*scaled), true});
  const bool can_scale_inputs = readings.size() > 1;
  for (size_t i = 0, count = readings.size(); scales_target && moments.target.is_far_from_unit() && i < count; ++i) {
    if (auto scaled = with_scaled_output(readings[i].network, recipe.outputs[0], target))
      readings.push_back({std::move(*scaled), readings[i].scales_inputs, true});
  }
  if (readings.size() == 1) return;
  std::vector<double> losses;
  for (const Reading& reading : network.head ? std::vector<Reading>() : readings)
    losses.push_back(loss_on_some(reading.network, pipeline, loader));
  const Reading& best = network.head ? readings[suits_raw_numbers(network, moments.features) ? 0 : 1]
                                     : readings[std::ranges::min_element(losses) - losses.begin()];
  const auto kept =
      can_scale_inputs && !best.scales_inputs ? with_scaled_input(best.network, inputs, true) : std::nullopt;
  network = kept.value_or(best.network);
  if (kept || best.scales_inputs) {
    note(notes, fmt::format("{} of the {} features {} far from unit size, so the graph now begins by scaling {}{}", far,
                            moments.features.size(), far == 1 ? "is" : "are", far == 1 ? "it" : "them",
                            kept ? "; its first layer makes up for that, so it computes what it did" : ""));
  }
  if (best.scales_target)
    note(notes, "the target is far from unit size, so the graph now ends by scaling its output to the target's");
}

std::map<std::string, Array> scaling_of(const model::Network& network) {
  std::map<std::string, Array> constants;
  for (const char* name : kScalingConstants) {
    if (const auto position = network.position_of(name)) constants[name] = network.parameters[*position].value;
  }
  return constants;
}

bool is_scaling(std::string_view name) { return std::ranges::count(kScalingConstants, name) > 0; }

void adopt_scaling(model::Network& network, const std::map<std::string, Array>& source) {
  for (const bool is_input : {true, false}) {
    const char* offset = is_input ? importer::kInputOffset : importer::kOutputOffset;
    const char* scale = is_input ? importer::kInputScale : importer::kOutputScale;
    const std::map<std::string, Array> own = scaling_of(network);
    const size_t size = own.contains(scale) && own.contains(offset) ? own.at(scale).size() : 0;
    const bool is_given = source.contains(offset) && source.contains(scale);
    const Scaling scaling = is_given
                                ? Scaling{source.at(offset).to_vector<double>(), source.at(scale).to_vector<double>()}
                                : Scaling{std::vector<double>(size, 0), std::vector<double>(size, 1)};
    if (scaling.scale.empty()) continue;
    const bool is_sound = scaling.offset.size() == scaling.scale.size();
    if (is_sound && size == scaling.scale.size()) {
      for (const auto& [name, values] : {std::pair(offset, scaling.offset), std::pair(scale, scaling.scale)}) {
        model::Parameter& constant = network.parameters[*network.position_of(name)];
        constant.value = Array::of({std::ssize(values)}, values).converted(constant.info.type.dtype);
      }
      continue;
    }
    const auto scaled = !is_sound || size > 0 ? std::nullopt
                        : is_input            ? with_scaled_input(network, scaling, false)
                                              : with_scaled_output(network, network.file().prediction(), scaling);
    if (!scaled)
      reject("{}: those weights were trained behind a scaling that its graph cannot take; train the tuned file itself",
             network.file().name());
    network = *scaled;
  }
}

}  // namespace burnish::tasks
