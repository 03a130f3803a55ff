#include "tasks/activity/stateful_model.h"

#include <algorithm>

#include "autodiff/scan.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "model/ports.h"
#include "tasks/losses/criteria.h"

namespace burnish::tasks {
namespace {

// Truncated back-propagation through time: two seconds of Silero's.
constexpr int64_t kChunksInGradient = 64;

bool is_rate_input(const importer::Port& port) {
  return is_integer(port.dtype) && (port.name == "sr" || port.name.ends_with("rate"));
}

// Only its axis for the samples may be free.
bool is_state_input(const importer::Port& port) {
  return is_float(port.dtype) && port.shape && port.shape->size() > 1 && port.shape->back() > 0 &&
         std::ranges::count(*port.shape, -1) <= 1;
}

}  // namespace

bool StatefulModel::fits(const importer::ModelFile& file) {
  if (file.inputs().size() < 2) return false;
  const importer::Port& sound = file.inputs()[0];
  const std::span others = std::span(file.inputs()).subspan(1);
  const int64_t states = std::ranges::count_if(others, is_state_input);
  return is_float(sound.dtype) && sound.shape && sound.shape->size() == 2 && states > 0 &&
         states + std::ranges::count_if(others, is_rate_input) == std::ssize(others) &&
         std::ssize(file.outputs()) == states + 1;
}

StatefulModel::StatefulModel(Job& job) : file_(job.network.graphs[0].file), outputs_{file_->prediction()} {
  if (!fits(*file_))
    reject("{}: the task activity needs a model that takes a chunk of sound and its state; it takes {}", file_->name(),
           model::names_of(file_->inputs()));
  for (const importer::Port& port : file_->outputs()) {
    if (port.name != outputs_[0]) outputs_.push_back(port.name);
  }
  const importer::Port& sound = file_->inputs()[0];
  const auto has_input = [&](const char* name) {
    return std::ranges::count(file_->inputs(), name, &importer::Port::name) > 0;
  };
  // Silero's files leave the lengths free, and their users' code fixes them. Since version 5 there is a context.
  const bool is_silero = has_input("sr") && (has_input("state") || has_input("h")) && sound.shape->back() < 0;
  DatasetOptions options = job.table.options;
  options.model = job.network.path;
  std::optional<data::AudioFeatures>& features = job.recipe.inputs.audio;
  if (is_silero && !features) features = {.rate = options.sample_rate == 0 ? 16000 : options.sample_rate};
  features =
      data::resolve_audio_features({file_->name(), sound.name, sound.shape, file_->metadata(), features}, options);
  rate_ = features->rate;
  const bool has_two_rates = std::ranges::count(file_->operators(), "If", &importer::OperatorCount::name) > 0;
  if (is_silero && rate_ != 16000 && (rate_ != 8000 || !has_two_rates))
    reject("{}: it does not take {} Hz; leave --sample-rate out, and each file is resampled", file_->name(), rate_);
  chunk_ = is_silero ? rate_ * 32 / 1000 : features->positions;
  context_ = is_silero && has_input("state") ? chunk_ / 8 : 0;
  if (chunk_ == 0 || features->normalization != data::AudioFeatures::Normalization::None)
    reject("{}: nothing says in what chunks it takes plain sound; export it with a fixed length, or give arrays",
           file_->name());

  const int64_t rows = std::max<int64_t>(job.network.fixed_batch(), 1);
  const auto body = [&](model::Trace& model, const ir::Values& given) {
    return step(model, given[0], ir::part(given, 1, given.size()));
  };
  Arrays example{Array::zeros({DType::Float32, {rows, context_ + chunk_}})};
  for (const ir::Value& state : zero_states(rows)) example.push_back(Array::zeros(state.type()));
  const model::Sketch sketch = model::sketch(job.network, body, example);
  if (sketch.results[0].size() != rows)
    reject("{}: it gives {} for a chunk, where one score is needed; give arrays", file_->name(),
           to_string(sketch.results[0].shape()));
  meaning_ = meaning_of(sketch.results[0]);
}

ir::Values StatefulModel::zero_states(int64_t rows) const {
  ir::Values states;
  for (const importer::Port& port : std::span(file_->inputs()).subspan(1)) {
    if (!is_state_input(port)) continue;
    Shape shape = *port.shape;
    std::ranges::replace(shape, -1, rows);
    states.push_back(ir::zeros({port.dtype, shape}));
  }
  return states;
}

ir::Values StatefulModel::step(const model::Trace& model, const ir::Value& sound, const ir::Values& states) const {
  ir::Values inputs{ir::convert(sound, file_->inputs()[0].dtype)};
  auto state = states.begin();
  for (const importer::Port& port : std::span(file_->inputs()).subspan(1)) {
    const Type one{port.dtype, Shape(port.shape ? port.shape->size() : 0, 1)};
    inputs.push_back(is_state_input(port) ? *state++ : ir::full(one, static_cast<double>(rate_)));
  }
  return model.tensors(outputs_, inputs);
}

ir::Value StatefulModel::logits(model::Trace& model, const ir::Value& chunks) const {
  const int64_t rows = chunks.dim(0), count = chunks.dim(1);
  const ir::Value cuts = ir::equal(ir::map(ir::Fn::Rem, {ir::iota(count), static_cast<double>(kChunksInGradient)}), 0);
  const auto advance = [&](ir::Values states, const ir::Values& now) {
    for (ir::Value& state : states) state = ir::select(now[1], ir::stop_gradient(state), state);
    ir::Values results = step(model, now[0], states);
    results[0] = ir::reshape(as_binary_logits(at_least_float32(results[0]), meaning_), {rows});
    std::ranges::rotate(results, results.begin() + 1);
    return results;
  };
  return ir::matrix_transpose(
      ir::scan(zero_states(rows), {ir::move_axis(chunks, 1, 0), cuts}, count, false, advance).back());
}

}  // namespace burnish::tasks
