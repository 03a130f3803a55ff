#include "tasks/pixels/picture_model.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "model/adapt/adapter_file.h"
#include "model/ports.h"
#include "tasks/losses/criteria.h"
#include "tasks/pixels/fresh_layers.h"

namespace burnish::tasks {
namespace {

// Of a layer that keeps its inputs' size, it is about 1.4.
double gain_of(const Array& weight) {
  constexpr int64_t kMostRead = 1 << 12;
  const int64_t count = std::min(weight.size(), kMostRead), inputs = weight.size() / weight.shape()[0];
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += std::pow(weight.get<double>(i * weight.size() / count), 2);
  return std::sqrt(squares / static_cast<double>(count) * static_cast<double>(inputs));
}

}  // namespace

std::optional<PictureInput> PictureInput::of(const importer::ModelFile& file) {
  if (file.inputs().size() != 1) return std::nullopt;
  const importer::Port& port = file.inputs()[0];
  const Shape shape = port.shape.value_or(Shape(4, -1));
  if (shape.size() != 4 || !(is_float(port.dtype) || port.dtype == DType::UInt8)) return std::nullopt;
  if (shape[1] == 1 || shape[1] == 3 || (shape[1] < 0 && shape[3] != 1 && shape[3] != 3))
    return PictureInput{shape[1], {shape[2], shape[3]}, data::PixelLayout::ChannelsFirst, port.dtype};
  if (shape[3] != 1 && shape[3] != 3) return std::nullopt;
  return PictureInput{shape[3], {shape[1], shape[2]}, data::PixelLayout::ChannelsLast, port.dtype};
}

Shape PictureInput::shape_for(int64_t samples, data::Size canvas) const {
  return layout == data::PixelLayout::ChannelsLast ? Shape{samples, canvas.height, canvas.width, channels}
                                                   : Shape{samples, channels, canvas.height, canvas.width};
}

std::optional<PictureJob> PictureJob::of(Job& job) {
  std::optional<PictureInput> input = PictureInput::of(job.network.file());
  const std::optional<PictureColumn> pictures =
      input ? PictureColumn::input_in(job.table, job.targets.columns) : std::nullopt;
  if (!pictures) return std::nullopt;
  const feed::Request request = feed::Request::of(job.network);
  DatasetOptions options = job.table.options;
  options.model = request.model_path_for(job.table);
  const data::ResolvedPreparation resolved = data::resolve_preparation({.channels = input->channels,
                                                                        .height = input->size.height,
                                                                        .width = input->size.width,
                                                                        .takes_bytes = !is_float(input->dtype),
                                                                        .metadata = job.network.file().metadata(),
                                                                        .graph_factor = request.pixel_factor,
                                                                        .recorded = job.recipe.inputs.images,
                                                                        .usual = {.resize = data::Resize::None}},
                                                                       options);
  input->channels = resolved.preparation.channels;
  return PictureJob{job, *input, *pictures, resolved};
}

PictureJob PictureJob::required(Job& job, std::string_view data) {
  const importer::ModelFile& file = job.network.file();
  const std::string& task = job.recipe.task;
  if (!PictureInput::of(file))
    reject("{}: {} needs a model whose only input is a picture of 1 or 3 channels, and this takes {}", file.name(),
           task, model::names_of(file.inputs()));
  if (job.options.own_loss) reject("{} takes no loss of your own; give arrays, and leave --task out", task);
  if (job.table.options.resize != 0) reject("{} keeps the whole of each picture; leave --resize out", task);
  std::optional<PictureJob> found = of(job);
  if (!found || (job.purpose != Purpose::Predict && job.targets.columns.empty()))
    reject("{}: {} needs {}, and this holds {}", job.table.source, task, data, job.table.contents());
  return std::move(*found);
}

ir::Value PictureJob::output_for(data::Size size) const try {
  const auto body = [&](model::Trace& model, const ir::Values& inputs) {
    model.tracing.is_inference = true;
    return ir::Values{output_of(model, job.recipe.outputs, inputs)};
  };
  const Shape shape = input.shape_for(std::max<int64_t>(job.network.fixed_batch(), 1), size);
  const ir::Value output = model::sketch(job.network, body, {Array::zeros({input.dtype, shape})}).results[0];
  return is_float(output.dtype()) ? output : ir::Value();
} catch (const InputError&) {
  return {};
}

data::Size PictureJob::trial_size() const {
  constexpr int64_t kSide = 256;
  return resolved.preparation.follows_picture() ? data::Size{kSide, kSide} : resolved.preparation.canvas;
}

// Keras's models have the channels last at both ends, and PyTorch's second, unless the export changed that.
int64_t PictureJob::channel_axis(const ir::Value& output) const {
  if (output.rank() != 4) return 0;
  const data::Size size = trial_size();
  const auto is_in_proportion = [&](int64_t axis) {
    const int64_t error = output.dim(axis) * size.width - output.dim(axis + 1) * size.height;
    return std::abs(error) <= std::max(size.height, size.width) && output.dim(axis) > 1;
  };
  if (is_in_proportion(1) != is_in_proportion(2)) return is_in_proportion(1) ? 3 : 1;
  return input.layout == data::PixelLayout::ChannelsLast ? 3 : 1;
}

ir::Value with_channels_last(const ir::Value& output, int64_t channel_axis) {
  const ir::Value wide = at_least_float32(output);
  return channel_axis == 0 ? ir::expand_dims(wide, 3) : ir::move_axis(wide, channel_axis, 3);
}

const data::Column* picture_target(const Job& job, std::initializer_list<std::string_view> names) {
  const data::Column* column = job.targets.columns.empty() ? job.table.find_any(names) : job.target();
  return column != nullptr && job.table.columns.size() > 1 && PictureColumn::of(*column, job.table) ? column : nullptr;
}

// Adam moves each weight by about the rate, so it moves a layer's result by the rate times its number of inputs.
TrainingDefaults pixel_training_defaults(const model::Network& network) {
  constexpr double kFreshRate = 2e-3, kLightRate = 4e-4, kTrainedRate = 2e-4, kMostChange = 0.5, kWarmupShare = 0.05;
  constexpr int64_t kTellingSize = 500, kBatch = 4;
  const bool was_tuned = network.metadata.contains(model::kRecipeKey);
  std::vector<std::pair<const model::Parameter*, Wear>> layers;
  size_t worn = 0;
  for (const model::Parameter& parameter : network.parameters) {
    const Array& weight = parameter.value;
    if (!parameter.info.trains || !weight || weight.rank() < 2 || weight.size() < kTellingSize) continue;
    worn += layers.emplace_back(&parameter, wear_of(weight)).second > Wear::Unclear ? 1 : 0;
  }
  std::map<std::string, double> rates;
  std::vector<double> uncapped;
  for (auto [parameter, wear] : layers) {
    const Array& weight = parameter->value;
    if (wear == Wear::Unclear) wear = 4 * worn >= layers.size() ? Wear::Light : Wear::Fresh;
    if (was_tuned && !network.is_new(parameter->info.name)) wear = std::max(wear, Wear::Light);
    const double rate = uncapped.emplace_back(wear == Wear::Fresh   ? kFreshRate
                                              : wear == Wear::Light ? kLightRate
                                                                    : kTrainedRate);
    const int64_t inputs = weight.size() / weight.shape()[0];
    const double gain = wear == Wear::Fresh ? std::max(gain_of(weight), 1.0) : 1;
    rates[parameter->info.name] = std::min(rate, kMostChange * gain / static_cast<double>(inputs));
  }
  if (uncapped.empty()) uncapped = {was_tuned ? kLightRate : kFreshRate};
  std::ranges::sort(uncapped);
  if (network.head) {
    rates.try_emplace(network.head->weight, kFreshRate);
    rates.try_emplace(network.head->bias, kFreshRate);
  }
  TrainingDefaults defaults{.learning_rate = uncapped[uncapped.size() / 2],
                            .schedule = "cosine",
                            .warmup_share = kWarmupShare,
                            .clip = 1,
                            .batch_size = kBatch};
  for (const auto& [name, rate] : rates) defaults.rate_factors[name] = rate / *defaults.learning_rate;
  return defaults;
}

}  // namespace burnish::tasks
