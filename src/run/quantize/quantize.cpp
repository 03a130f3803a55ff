#include "run/quantize/quantize.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>

#include "burnish/detail/text.h"
#include "core/atomic_file.h"
#include "core/errors.h"
#include "data/bytes.h"
#include "data/settings.h"
#include "feed/synthetic.h"
#include "model/adapt/adapter_file.h"
#include "onnx/quantize/quantizer.h"
#include "run/quantize/calibration.h"
#include "run/saving.h"
#include "tasks/evaluation.h"
#include "tasks/raw_outputs.h"
#include "train/loop.h"

namespace burnish::run {
namespace {

using data::Purpose;

// Of the task's main metric, in 8 bits.
constexpr double kMostLostShare = 0.01, kMostTies = 2.5;

// Of the outputs' variance. Below the first, a change of the metric is chance. The second stands in for a metric.
constexpr double kHarmlessNoise = 1e-4, kMostNoise = 0.02;

size_t weight_bytes_of(const model::Network& network) {
  size_t bytes = 0;
  for (const model::Parameter& parameter : network.parameters) bytes += parameter.info.type.bytes();
  return bytes;
}

double median_seconds(const model::Network& network, const Arrays& inputs) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kEnough{300};
  constexpr size_t kLeastRuns = 3, kMostRuns = 100;
  const model::Session session(network);
  Arrays results;
  session.run(session.inference(), inputs, results);
  std::vector<double> times;
  for (const auto end = Clock::now() + kEnough;
       times.size() < kLeastRuns || (times.size() < kMostRuns && Clock::now() < end);) {
    const auto start = Clock::now();
    session.run(session.inference(), inputs, results);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double lost_share(const Score& after, const Score& before) {
  if (!before.metrics.contains(before.main_metric)) return (after.loss - before.loss) / std::abs(before.loss);
  const double then = before.metrics.at(before.main_metric), now = after.metrics.at(before.main_metric);
  return now == then ? 0 : (before.lower_is_better ? now - then : then - now) / std::abs(then);
}

// Among few samples, a near tie or two that tip over are more than that share, and the loss tells those from harm.
bool is_as_good(const Score& after, const Score& before) {
  const double lost = lost_share(after, before);
  return lost <= kMostLostShare || (lost * static_cast<double>(before.samples) <= kMostTies &&
                                    after.loss - before.loss <= kMostLostShare * std::abs(before.loss));
}

bool lies_alone(const std::filesystem::path& model) {
  std::error_code ignored;
  return std::ranges::count_if(std::filesystem::directory_iterator(model.parent_path(), ignored),
                               [](const auto& entry) { return entry.path().extension() == ".onnx"; }) == 1;
}

// A model with no recipe is used rightly only beside its settings. They would mislead any other model in the folder.
void bring_settings(const model::Network& network, const std::string& written, const QuantizeOptions& options) {
  if (network.metadata.contains(model::kRecipeKey) || network.graphs.size() > 1) return;
  const bool may_copy = written != options.out && lies_alone(written);
  for (const char* name :
       {"preprocessor_config.json", "processor_config.json", "tokenizer.json", "tokenizer_config.json",
        "special_tokens_map.json", "chat_template.jinja", "config.json", "generation_config.json", "modules.json",
        "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"}) {
    const std::string file = data::file_beside(network.path, name);
    if (file.empty() || !data::file_beside(written, name).empty()) continue;
    if (!may_copy)
      return note(options.on_note, fmt::format("warning: {} needs the settings that lie beside the model, such as {}; "
                                               "copy them beside it, or name a new folder with --out",
                                               written, file));
    const std::filesystem::path path = std::filesystem::path(written).parent_path() / name;
    std::error_code ignored;
    std::filesystem::create_directories(path.parent_path(), ignored);
    AtomicFile copy(path, mode_of_copy(file));
    copy.write(data::text_of(MappedFile(file)));
    copy.commit();
  }
}

class Quantization {
 public:
  Quantization(model::Network network, const data::Table* data, const QuantizeOptions& options)
      : network_(std::move(network)), options_(options) {
    if (data != nullptr) load(*data);
  }

  QuantizeResult run(model::Network& result) {
    importer::QuantizationPlan plan{.bits = static_cast<int>(options_.bits)};
    if (calibration_ && plan.bits == 8 && network_.graphs.size() == 1) calibrate(plan);
    Attempt best = attempt(plan);
    if (best.layers.in_integers + best.layers.weights_alone == 0)
      reject("{}: it has no matrix or filters of float32 or float16 to quantise; use it as it is",
             network_.file().name());
    before_ = score(network_);
    best.score = score(best.network);
    if (!plan.integer_layers.empty()) spare_sensitive_layers(plan, best);
    if (before_ && train::is_far_worse(*best.score, *before_))
      fail("{}: in {} bits its score falls from {} to {}, so nothing is written; {}", network_.file().name(), plan.bits,
           detail::score_text(*before_), detail::score_text(*best.score),
           plan.bits == 4 ? "try --bits 8" : "keep it in float");

    QuantizeResult figures{{weight_bytes_of(network_), before_},
                           {weight_bytes_of(best.network), best.score},
                           best.layers.in_integers,
                           best.layers.weights_alone,
                           best.layers.in_float};
    if (const std::optional<Arrays> inputs = example()) {
      figures.before.seconds = median_seconds(network_, *inputs);
      figures.after.seconds = median_seconds(best.network, *inputs);
    }
    result = std::move(best.network);
    return figures;
  }

 private:
  struct Attempt {
    model::Network network;
    importer::QuantizedLayers layers;
    std::optional<Score> score;
  };

  // It calibrates on the training split, so that the score is of data that it has not seen.
  void load(const data::Table& data) {
    const tasks::TaskOptions task{.task = options_.task, .target = options_.target, .notes = options_.on_note};
    const bool has_training_split = data.splits.contains("train") && data.options.split.empty();
    const data::Table scored = data.part_for(Purpose::Score);
    std::string obstacle;
    for (const Purpose purpose : {Purpose::Score, Purpose::Predict}) {
      std::vector<std::string> notes;
      tasks::TaskOptions quiet = task;
      quiet.notes = [&](const std::string& text) { notes.push_back(text); };
      try {
        model::Network fitted = network_;
        auto [pipeline, loader] = tasks::Pipeline::fit(fitted, scored, quiet, purpose);
        network_ = std::move(fitted);
        pipeline_ = std::move(pipeline);
        if (purpose == Purpose::Score) scored_ = loader;
        calibration_.emplace(std::move(loader), pipeline_);
      } catch (const InputError& error) {
        if (!options_.target.empty() || (purpose == Purpose::Predict && !options_.task.empty())) throw;
        if (obstacle.empty()) obstacle = error.what();
        continue;
      }
      for (const std::string& text : notes) note(options_.on_note, text);
      break;
    }
    if (!pipeline_) {
      calibration_.emplace(tasks::raw_inputs(model::Session(network_), scored, task), std::nullopt);
    } else if (has_training_split) {
      calibration_.emplace(pipeline_->load(model::Session(network_), data.part_for(Purpose::Train),
                                           scored_ ? Purpose::Score : Purpose::Predict),
                           pipeline_);
    }
    if (!scored_) note(options_.on_note, "there is no score, since the data cannot be scored: " + obstacle);
    if (!pipeline_ || network_.metadata.contains(model::kRecipeKey)) return;
    const tasks::Recipe& recipe = pipeline_->recipe();
    network_.metadata[model::kRecipeKey] = to_json(recipe);
    if (recipe.inputs.text && recipe.inputs.text->tokenizer)
      network_.tokenizer_path = recipe.inputs.text->tokenizer->path();
  }

  void calibrate(importer::QuantizationPlan& plan) const {
    importer::CalibrationNeeds needs;
    model::Network(network_).edit([&](importer::Editor& editor) { needs = importer::calibration_needs(editor); });
    if (needs.layers.empty()) return;
    note(options_.on_note,
         fmt::format("activations are calibrated on {}", detail::count_text(calibration_->samples(), "sample")));
    plan.integer_layers = needs.layers;
    plan.ranges = calibration_->ranges(network_, needs.tensors);
  }

  Attempt attempt(const importer::QuantizationPlan& plan) const {
    Attempt made{network_};
    made.network.adapter.reset();
    for (size_t graph = 0; graph < network_.graphs.size(); ++graph) {
      made.network.edit(
          [&](importer::Editor& editor) {
            const importer::QuantizedLayers layers = importer::quantize_graph(editor, plan);
            made.layers.in_integers += layers.in_integers;
            made.layers.weights_alone += layers.weights_alone;
            made.layers.in_float += layers.in_float;
          },
          graph);
    }
    return made;
  }

  std::optional<Score> score(const model::Network& network) const {
    constexpr int64_t kScoringBatch = 16;
    if (!scored_) return std::nullopt;
    const model::Session session(network);
    return tasks::Evaluator(session, *pipeline_, *scored_, Purpose::Score)
        .score(session, *scored_, all_axes(scored_->size()), kScoringBatch);
  }

  // Each group of neighbouring layers is tried alone in integers. The noisiest then go back to float activations, twice
  // as many each time.
  void spare_sensitive_layers(importer::QuantizationPlan plan, Attempt& best) const {
    constexpr size_t kMostGroups = 24;
    const Arrays expected = calibration_->outputs(network_);
    const auto is_good = [&](const Attempt& made) {
      if (before_ && is_as_good(*made.score, *before_)) return true;
      return noise_share(calibration_->outputs(made.network), expected) <= (before_ ? kHarmlessNoise : kMostNoise);
    };
    if (is_good(best)) return;
    note(options_.on_note, "rounding every activation costs too much, so the most sensitive layers are being sought");
    std::vector<std::string> layers;
    for (const importer::NodeDef& node : network_.file().graph().nodes) {
      if (!node.outputs.empty() && plan.integer_layers.contains(node.outputs[0].text))
        layers.push_back(node.outputs[0].text);
    }
    const size_t count = std::min(layers.size(), kMostGroups);
    std::vector<std::pair<double, std::set<std::string>>> groups;
    for (size_t i = 0; i < count; ++i) {
      importer::QuantizationPlan alone = plan;
      alone.integer_layers = {layers.begin() + i * layers.size() / count,
                              layers.begin() + (i + 1) * layers.size() / count};
      groups.emplace_back(noise_share(calibration_->outputs(attempt(alone).network), expected), alone.integer_layers);
    }
    std::ranges::sort(groups, std::greater());
    for (size_t spared = 0, wanted = 1; spared < count; wanted *= 2) {
      for (; spared < std::min(wanted, count); ++spared) {
        for (const std::string& layer : groups[spared].second) plan.integer_layers.erase(layer);
      }
      best = attempt(plan);
      best.score = score(best.network);
      if (is_good(best)) return;
    }
  }

  std::optional<Arrays> example() const try {
    if (calibration_) return calibration_->example();
    model::Network plain = network_;
    plain.metadata.erase(model::kRecipeKey);
    const data::Table table = feed::synthetic_inputs(plain.file(), std::max<int64_t>(plain.fixed_batch(), 1), nullptr);
    const model::Session session(plain);
    Arrays inputs = Calibration(tasks::raw_inputs(session, table, {}), std::nullopt).example();
    model::sketch(plain, [](model::Trace& model, const ir::Values& given) { return model.outputs(given); }, inputs);
    return inputs;
  } catch (const InputError&) {
    return std::nullopt;
  }

  model::Network network_;
  const QuantizeOptions& options_;
  std::optional<tasks::Pipeline> pipeline_;
  std::optional<feed::Loader> scored_;
  std::optional<Calibration> calibration_;
  std::optional<Score> before_;
};

}  // namespace

QuantizeResult quantize(model::Network& network, const data::Table* data, const QuantizeOptions& options) {
  if (options.bits != 8 && options.bits != 4) reject("a model is quantised to 8 or 4 bits, not {}", options.bits);
  if (data == nullptr && (!options.task.empty() || !options.target.empty()))
    reject("a task and a target are for data; give some, or leave them out");
  if (options.out.ends_with(".safetensors")) reject("{}: quantize writes a model; name a .onnx file", options.out);
  network.file().require_supported();
  for (const importer::OperatorCount& op : network.file().operators()) {
    if (op.name.ends_with("quantizeLinear") || op.name.ends_with("QuantizeLinear") || op.name.ends_with("MatMulNBits"))
      reject("{}: it is quantised already, as its {} shows; give the float model", network.file().name(), op.name);
  }
  Paths read = data != nullptr ? files_of(*data) : Paths();
  read.push_back(network.path);  // rounding cannot be undone
  const WeightOutputs outputs({.out = options.out}, network, read);
  const QuantizeResult result = Quantization(network, data, options).run(network);
  if (!outputs.empty()) bring_settings(network, outputs.write(network, Outcome::Finished), options);
  return result;
}

}  // namespace burnish::run
