#include "train/checkpoints.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/errors.h"
#include "train/update.h"

namespace burnish::train {
namespace {

using checkpoint::Safetensors;

constexpr const char* kExact = "float32";  // a weight as the step keeps it, where the model's dtype is narrower
constexpr const char* kBest = "best";

std::string state_name(const std::string& kind, const std::string& name) {
  return fmt::format("{}{}/{}", checkpoint::kStatePrefix, kind, name);
}

std::optional<int64_t> count_in(const Safetensors& saved, const std::string& key) {
  const auto found = saved.metadata.find(key);
  if (found == saved.metadata.end()) return std::nullopt;
  int64_t count = 0;
  const auto [end, error] = std::from_chars(found->second.data(), found->second.data() + found->second.size(), count);
  return error == std::errc() && count >= 0 ? std::optional(count) : std::nullopt;
}

void add_score(Safetensors& contents, const std::string& name, const std::optional<Score>& score) {
  if (!score) return;
  const std::vector<double> numbers{score->loss, score->accuracy.value_or(NAN), static_cast<double>(score->samples)};
  contents.arrays[state_name("score", name)] = Array::of({std::ssize(numbers)}, numbers);
  contents.arrays[state_name("confusion", name)] = Array::of({std::ssize(score->confusion)}, score->confusion);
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
  return score;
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

Checkpoints::Checkpoints(Task& task, distributed::Group& replicas)
    : options_(task.options()), plan_(task.plan()), replicas_(replicas), slots_(state_names(task.optimizer())) {
  for (const size_t position : task.chosen()) {
    names_.push_back(task.network().file->weights()[position].name);
    types_.push_back(task.network().weights[position].type());
  }
  on_first(replicas, [&] {
    facts_ = facts_of(task);
    add_data_checksums(task, facts_);
    open();
  });
  if (replicas.size() > 1) broadcast(replicas, saved_);
}

void Checkpoints::open() {
  const std::string& path = options_.checkpoint_dir;
  folder_.emplace(path);
  if (!options_.resume && !folder_->is_empty()) {
    reject("{}: it holds the checkpoints of an earlier run; resume that, or choose another folder", path);
  }
  if (!options_.resume) return;
  std::map<std::string, std::string> damaged;
  if (auto found = checkpoint::newest_checkpoint(path, damaged)) {
    saved_ = std::move(found->contents);
    // A model that holds the very weights of the checkpoint is the one that was being trained.
    if (weight_faults().empty() && checksum_text(saved_arrays("")) == facts_[kInitialWeights]) {
      facts_[kInitialWeights] = saved_.metadata[kInitialWeights];
    }
    require_resumable(found->path);
    for (const std::string& change : compare(saved_.metadata, facts_).tolerable) note(options_.on_note, change);
    note(options_.on_note, fmt::format("resuming after step {}, from {}", saved_.metadata["step"], found->path));
  } else {
    note(options_.on_note, fmt::format("{} has no checkpoint to resume from, so the run starts afresh", path));
  }
  for (const auto& [file, fault] : damaged) {
    note(options_.on_note, fmt::format("warning: a damaged checkpoint was passed over, and renamed: {}", fault));
    checkpoint::Folder::set_aside(file);
  }
}

std::vector<std::string> Checkpoints::weight_faults() const {
  constexpr size_t kShown = 5;
  std::vector<std::string> faults;
  for (size_t i = 0; i < names_.size(); ++i) {
    const auto found = saved_.arrays.find(names_[i]);
    if (found == saved_.arrays.end()) {
      faults.push_back(fmt::format("the weight '{}': did not train then, and does now", names_[i]));
    } else if (found->second.type() != types_[i]) {
      faults.push_back(fmt::format("the weight '{}': was {}, is now {}", names_[i], to_string(found->second.type()),
                                   to_string(types_[i])));
    }
  }
  for (const auto& [name, array] : saved_.arrays) {
    if (name.starts_with(checkpoint::kStatePrefix) || std::ranges::count(names_, name) > 0) continue;
    faults.push_back(fmt::format("the weight '{}': trained then, and does not now", name));
  }
  if (faults.size() > kShown + 1) {
    faults[kShown] = fmt::format("and {} more weights", faults.size() - kShown);
    faults.resize(kShown + 1);
  }
  return faults;
}

void Checkpoints::require_resumable(const std::string& path) const {
  std::vector<std::string> faults = weight_faults();
  std::ranges::copy(compare(saved_.metadata, facts_).fatal, std::back_inserter(faults));
  if (!faults.empty()) {
    reject("{}: it is from another run; undo these changes, or start a new run in another folder\n  {}", path,
           fmt::join(faults, "\n  "));
  }
  const auto is_within_steps = [&](const std::string& key) {
    return count_in(saved_, key) <= count_in(saved_, "step");
  };
  bool is_whole = count_in(saved_, "updates") && is_within_steps("updates") && is_within_steps("best_epoch");
  std::vector<std::string> kinds = slots_;
  if (count_in(saved_, "best_epoch")) kinds.emplace_back(kBest);
  for (const std::string& kind : kinds) is_whole = is_whole && !saved_arrays(kind).empty();
  if (!is_whole) reject("{}: it lacks some of the run's state; start a new run from its weights", path);
  if (const int64_t step = *count_in(saved_, "step"); step > plan_.steps) {
    reject("{}: it is from step {}, but this run ends at step {}; ask for more steps or epochs", path, step,
           plan_.steps);
  }
}

// One for each weight, or none if any is missing. With no kind: the weights themselves.
Arrays Checkpoints::saved_arrays(const std::string& kind) const {
  Arrays arrays;
  for (size_t i = 0; i < names_.size(); ++i) {
    auto found = kind.empty() ? saved_.arrays.end() : saved_.arrays.find(state_name(kind, names_[i]));
    if (found == saved_.arrays.end() && (kind.empty() || kind == kExact)) found = saved_.arrays.find(names_[i]);
    if (found == saved_.arrays.end() || found->second.shape() != types_[i].shape) return {};
    arrays.push_back(found->second);
  }
  return arrays;
}

std::optional<Standing> Checkpoints::restore(Step& step) {
  if (saved_.metadata.empty()) return std::nullopt;
  StepState state{{saved_arrays(kExact)}, *count_in(saved_, "updates")};
  for (const std::string& slot : slots_) state.slots.push_back(saved_arrays(slot));
  step.restore(state);
  Standing standing{{.steps = *count_in(saved_, "step"),
                     .before = score_in(saved_, "before"),
                     .after = score_in(saved_, "after"),
                     .best_epoch = count_in(saved_, "best_epoch")}};
  for (const Array& weight : saved_arrays(kBest))
    standing.best.push_back(weight.converted(types_[standing.best.size()].dtype).copy());
  saved_ = {};
  return standing;
}

void Checkpoints::save(const Step& step, const Standing& standing) {
  on_first(replicas_, [&] {
    const TrainResult& result = standing.result;
    const StepState state = step.state();
    Safetensors contents{.metadata = facts_};
    for (size_t i = 0; i < names_.size(); ++i) {
      const Array& weight = state.slots[0][i];
      contents.arrays[names_[i]] = weight.converted(types_[i].dtype);
      if (weight.dtype() != types_[i].dtype) contents.arrays[state_name(kExact, names_[i])] = weight;
      for (size_t slot = 0; slot < slots_.size(); ++slot)
        contents.arrays[state_name(slots_[slot], names_[i])] = state.slots[slot + 1][i];
      if (result.best_epoch) contents.arrays[state_name(kBest, names_[i])] = standing.best[i];
    }
    add_score(contents, "before", result.before);
    add_score(contents, "after", result.after);
    contents.metadata["step"] = fmt::to_string(result.steps);
    contents.metadata["updates"] = fmt::to_string(state.updates);
    if (result.best_epoch) contents.metadata["best_epoch"] = fmt::to_string(*result.best_epoch);
    try {
      folder_->save(result.steps, std::move(contents), options_.checkpoint_keep);
    } catch (const Error& error) {
      if (result.stopped) fail("{}; the earlier checkpoints are whole", error.what());
      note(options_.on_note,
           fmt::format("warning: {}; the run goes on without this checkpoint, and the earlier ones are whole",
                       error.what()));
    }
  });
}

}  // namespace burnish::train
