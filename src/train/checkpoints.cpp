#include "train/checkpoints.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/errors.h"
#include "data/text.h"
#include "tasks/scaling.h"

namespace burnish::train {
namespace {

using checkpoint::Safetensors;

constexpr const char* kBest = "best";

void add_score(Safetensors& contents, const std::string& name, const std::optional<Score>& score) {
  if (!score) return;
  const std::vector<double> numbers{score->loss, score->accuracy.value_or(NAN), static_cast<double>(score->samples)};
  contents.arrays[state_name("score", name)] = Array::of({std::ssize(numbers)}, numbers);
  contents.arrays[state_name("confusion", name)] = Array::of({std::ssize(score->confusion)}, score->confusion);
  for (const auto& [metric, value] : score->metrics)
    contents.metadata[fmt::format("metrics.{}.{}", name, metric)] = fmt::to_string(value);
}

std::optional<Score> score_in(const Safetensors& saved, const std::string& name) {
  const auto numbers = saved.arrays.find(state_name("score", name));
  const auto confusion = saved.arrays.find(state_name("confusion", name));
  if (numbers == saved.arrays.end() || confusion == saved.arrays.end() || numbers->second.size() < 3)
    return std::nullopt;
  Score score{.loss = numbers->second.get<double>(0),
              .samples = numbers->second.get<int64_t>(2),
              .confusion = confusion->second.to_vector<int64_t>()};
  const auto classes = static_cast<size_t>(std::sqrt(score.confusion.size()));
  const auto is_count = [](int64_t count) { return count >= 0 && count <= UINT32_MAX; };
  if (classes * classes != score.confusion.size() || !std::ranges::all_of(score.confusion, is_count))
    score.confusion.clear();
  if (const auto accuracy = numbers->second.get<double>(1); !std::isnan(accuracy)) score.accuracy = accuracy;
  const std::string prefix = fmt::format("metrics.{}.", name);
  for (const auto& [key, value] : saved.metadata) {
    if (key.starts_with(prefix)) score.metrics[key.substr(prefix.size())] = data::parse_number(value).value_or(NAN);
  }
  if (score.accuracy) score.metrics.emplace("accuracy", *score.accuracy);
  return score;
}

// So that the log can have its line, which waits for the validation after it.
void add_last_step(Safetensors& contents, const StepReport& step) {
  const std::vector<double> numbers{static_cast<double>(step.epoch), static_cast<double>(step.samples), step.loss,
                                    step.learning_rate};
  contents.arrays[state_name("step", "last")] = Array::of({std::ssize(numbers)}, numbers);
}

std::optional<StepReport> last_step_in(const Safetensors& saved, int64_t step) {
  const auto found = saved.arrays.find(state_name("step", "last"));
  if (found == saved.arrays.end() || found->second.size() != 4) return std::nullopt;
  const Array& numbers = found->second;
  return StepReport{step, numbers.get<int64_t>(0), numbers.get<int64_t>(1), numbers.get<double>(2),
                    numbers.get<double>(3)};
}

void add_pace(Safetensors& contents, const Pace& pace) {
  const std::vector<double> numbers{static_cast<double>(pace.last_step),
                                    static_cast<double>(pace.cooldown),
                                    pace.ends_for_time ? 1.0 : 0.0,
                                    static_cast<double>(pace.improved_epoch),
                                    pace.first_loss,
                                    pace.best_loss,
                                    pace.best_metric};
  contents.arrays[state_name("step", "pace")] = Array::of({std::ssize(numbers)}, numbers);
}

Pace pace_in(const Safetensors& saved) {
  const auto found = saved.arrays.find(state_name("step", "pace"));
  if (found == saved.arrays.end() || found->second.size() != 7) return {};
  const std::vector<double> numbers = found->second.to_vector<double>();
  const auto count = [&](int64_t i) { return std::max<int64_t>(found->second.get<int64_t>(i), 0); };
  return {count(0), count(1), count(2) > 0, count(3), numbers[4], numbers[5], numbers[6]};
}

// Version 1 had keys of its own for some options, and no record of the others.
void migrate_from_version_1(std::map<std::string, std::string>& metadata) {
  const auto rename = [&](const char* key, const char* option,
                          const std::function<std::string(const std::string&)>& as_now) {
    if (const auto entry = metadata.extract(key)) metadata[fmt::format("option.{}", option)] = as_now(entry.mapped());
  };
  const auto as_it_is = [](const std::string& value) { return value; };
  rename("run.seed", "seed", as_it_is);
  rename("run.momentum", "momentum", as_it_is);
  rename("run.weight_decay", "weight-decay", as_it_is);
  rename("run.clip", "clip", as_it_is);
  rename("run.label_smoothing", "label-smoothing", as_it_is);
  rename("run.lora", "lora", as_it_is);
  rename("run.order", "no-shuffle", [](const std::string& value) { return value == "shuffled" ? "false" : "true"; });
  rename("run.loss_at", "loss-at", [](const std::string& value) { return value == "the output" ? "" : value; });
  rename("run.class_weights", "class-weights",
         [](const std::string& value) { return value.starts_with('[') ? value.substr(1, value.size() - 2) : value; });
  metadata["run.hold_out"] = "unstratified";
}

// The other processes need not see the first one's files.
void broadcast(distributed::Group& replicas, Safetensors& contents) {
  std::vector<std::string> texts;
  for (const auto& [key, value] : contents.metadata) texts.insert(texts.end(), {key, value});
  distributed::broadcast(replicas, texts);
  for (size_t i = 0; i < texts.size(); i += 2) contents.metadata[texts[i]] = texts[i + 1];
  std::vector<std::string> names;
  for (const auto& [name, array] : contents.arrays) names.push_back(name);
  distributed::broadcast(replicas, names);
  for (const std::string& name : names) {
    Array& array = contents.arrays[name];
    Type type{gather(replicas, array.dtype())[0], array.shape()};
    type.shape.resize(gather(replicas, type.shape.size())[0]);
    replicas.broadcast(type.shape.data(), type.shape.size() * sizeof(int64_t));
    if (!array) array = Array::uninitialized(type);
    replicas.broadcast(array.data(), array.bytes());
  }
}

}  // namespace

Checkpoints::Checkpoints(const TrainOptions& options, distributed::Group& replicas)
    : options_(options), replicas_(replicas) {
  on_first(replicas, [&] { open(); });
  if (replicas.size() > 1) broadcast(replicas, saved_);
}

void Checkpoints::open() {
  const std::string& path = options_.checkpoint_dir;
  folder_.emplace(path);
  if (!options_.resume && !folder_->is_empty())
    reject("{}: it holds the checkpoints of an earlier run; resume that, or choose another folder", path);
  if (!options_.resume) return;
  std::map<std::string, std::string> damaged;
  if (auto found = checkpoint::newest_checkpoint(path, damaged)) {
    saved_ = std::move(found->contents);
    path_ = found->path;
    if (version() == 1) migrate_from_version_1(saved_.metadata);
  } else {
    note(options_.on_note, fmt::format("{} has no checkpoint to resume from, so the run starts afresh", path));
  }
  for (const auto& [file, fault] : damaged) {
    note(options_.on_note, fmt::format("warning: a damaged checkpoint was passed over, and renamed: {}", fault));
    checkpoint::Folder::set_aside(file);
  }
}

int Checkpoints::version() const {
  return static_cast<int>(count_in(saved_, checkpoint::kVersionKey).value_or(checkpoint::kVersion));
}

EarlierChoices Checkpoints::earlier_choices() const {
  EarlierChoices choices{
      .may_tie = saved("run.tie") != "off",
      .may_scale = !resumes() || std::ranges::any_of(std::views::keys(saved_.arrays), tasks::is_scaling)};
  for (const auto& [name, array] : saved_.arrays) {
    if (!tasks::is_scaling(name)) choices.trained.insert(name);
  }
  return choices;
}

std::optional<std::string> Checkpoints::saved(const std::string& key) const {
  return saved_.metadata.contains(key) ? std::optional(saved_.metadata.at(key)) : std::nullopt;
}

void Checkpoints::require_resumable(const Setup& setup, Fingerprint& fingerprint, int64_t steps) {
  if (saved_.metadata.empty()) return;
  on_first(replicas_, [&] {
    const StateLayout layout(setup.network, setup.trainable, setup.optimizer);
    std::vector<std::string> faults = layout.weight_faults(saved_);
    // A model that holds the very weights of the checkpoint is the one that was being trained.
    std::string& initial = fingerprint.entries[kInitialWeights].value;
    if (faults.empty() && checksum_text(layout.arrays_in(saved_, "")) == initial)
      initial = saved_.metadata[kInitialWeights];
    const auto [fatal, tolerable] = fingerprint.compared_with(saved_.metadata);
    faults.insert(faults.end(), fatal.begin(), fatal.end());
    if (!faults.empty())
      reject("{}: it is from another run; undo these changes, or start a new run in another folder\n  {}", path_,
             fmt::join(faults, "\n  "));
    const std::optional<int64_t> best_epoch = count_in(saved_, "best_epoch");
    if (!layout.state_in(saved_) ||
        (best_epoch && (best_epoch > count_in(saved_, "step") || layout.arrays_in(saved_, kBest).empty())))
      reject("{}: it lacks some of the run's state; start a new run from its weights", path_);
    if (const int64_t step = *count_in(saved_, "step"); step > steps)
      reject("{}: it is from step {}, but this run ends at step {}; ask for more steps or epochs", path_, step, steps);
    for (const std::string& change : tolerable) note(options_.on_note, change);
    note(options_.on_note, fmt::format("resuming after step {}, from {}", saved_.metadata["step"], path_));
  });
}

std::optional<Progress> Checkpoints::restore(Trainer& trainer) {
  if (saved_.metadata.empty()) return std::nullopt;
  const StateLayout layout(trainer.structure(), trainer.trainable(), trainer.optimizer());
  const int64_t steps = *count_in(saved_, "step");
  trainer.restore(*layout.state_in(saved_), steps);
  Progress progress{{.steps = steps,
                     .before = score_in(saved_, "before"),
                     .after = score_in(saved_, "after"),
                     .best_epoch = count_in(saved_, "best_epoch")},
                    layout.arrays_in(saved_, kBest),
                    last_step_in(saved_, steps),
                    pace_in(saved_)};
  saved_ = {};
  return progress;
}

bool Checkpoints::save(const Trainer& trainer, const Progress& progress, const Fingerprint& fingerprint) {
  if (!replicas_.is_first()) return true;
  const TrainResult& result = progress.result;
  Safetensors contents = StateLayout::contents_of(trainer);
  for (const auto& [key, entry] : fingerprint.entries) contents.metadata[key] = entry.value;
  add_score(contents, "before", result.before);
  add_score(contents, "after", result.after);
  if (progress.last_step) add_last_step(contents, *progress.last_step);
  if (options_.auto_epochs || options_.time_limit > 0) add_pace(contents, progress.pace);
  if (result.best_epoch) {
    StateLayout(trainer.structure(), trainer.trainable(), trainer.optimizer())
        .add_arrays(contents, kBest, progress.best);
    contents.metadata["best_epoch"] = fmt::to_string(*result.best_epoch);
  }
  try {
    folder_->save(result.steps, std::move(contents), options_.checkpoint_keep);
    return true;
  } catch (const Error& error) {
    note(options_.on_note,
         fmt::format("warning: {}; the run goes on without this checkpoint, and the earlier ones are whole",
                     error.what()));
    return false;
  }
}

}  // namespace burnish::train
