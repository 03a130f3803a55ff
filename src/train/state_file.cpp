#include "train/state_file.h"

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "checkpoint/folder.h"
#include "core/errors.h"
#include "model/adapt/adapter_file.h"
#include "model/class_names.h"
#include "tasks/scaling.h"
#include "train/step/update.h"

namespace burnish::train {
namespace {

// A weight as the step keeps it, where the model's dtype is narrower.
constexpr const char* kExact = "float32";

}  // namespace

std::string state_name(const std::string& kind, const std::string& name) {
  return fmt::format("{}{}/{}", checkpoint::kStatePrefix, kind, name);
}

std::optional<int64_t> count_in(const checkpoint::Safetensors& saved, const std::string& key) {
  const auto found = saved.metadata.find(key);
  if (found == saved.metadata.end()) return std::nullopt;
  int64_t count = 0;
  const auto [end, error] = std::from_chars(found->second.data(), found->second.data() + found->second.size(), count);
  return error == std::errc() && count >= 0 ? std::optional(count) : std::nullopt;
}

StateLayout::StateLayout(const model::Network& network, const std::vector<size_t>& trainable,
                         const Optimizer& optimizer)
    : slots_(state_names(optimizer)) {
  for (const size_t position : trainable) {
    names_.push_back(network.parameters[position].info.name);
    types_.push_back(network.parameters[position].info.type);
  }
}

checkpoint::Safetensors StateLayout::contents_of(const Trainer& trainer) {
  const StateLayout layout(trainer.structure(), trainer.trainable(), trainer.optimizer());
  const StepState state = trainer.state();
  checkpoint::Safetensors contents;
  for (size_t i = 0; i < layout.names_.size(); ++i) {
    const Array& weight = state.slots[0][i];
    contents.arrays[layout.names_[i]] = weight.converted(layout.types_[i].dtype);
    if (weight.dtype() != layout.types_[i].dtype) contents.arrays[state_name(kExact, layout.names_[i])] = weight;
  }
  for (size_t slot = 0; slot < layout.slots_.size(); ++slot)
    layout.add_arrays(contents, layout.slots_[slot], state.slots[slot + 1]);
  contents.arrays.merge(tasks::scaling_of(trainer.structure()));  // the weights mean nothing without it
  contents.metadata["step"] = fmt::to_string(trainer.steps());
  contents.metadata["updates"] = fmt::to_string(state.updates);
  for (const char* key : {model::kRecipeKey, model::kClassNamesKey}) {
    if (trainer.structure().metadata.contains(key)) contents.metadata[key] = trainer.structure().metadata.at(key);
  }
  return contents;
}

void StateLayout::add_arrays(checkpoint::Safetensors& contents, const std::string& kind, const Arrays& arrays) const {
  for (size_t i = 0; i < arrays.size(); ++i) contents.arrays[state_name(kind, names_[i])] = arrays[i];
}

std::vector<std::string> StateLayout::weight_faults(const checkpoint::Safetensors& saved) const {
  constexpr size_t kShown = 5;
  std::vector<std::string> faults;
  for (size_t i = 0; i < names_.size(); ++i) {
    const auto found = saved.arrays.find(names_[i]);
    if (found == saved.arrays.end()) {
      faults.push_back(fmt::format("the weight '{}': did not train then, and does now", names_[i]));
    } else if (found->second.type() != types_[i]) {
      faults.push_back(fmt::format("the weight '{}': was {}, is now {}", names_[i], to_string(found->second.type()),
                                   to_string(types_[i])));
    }
  }
  const std::unordered_set known(names_.begin(), names_.end());
  for (const auto& [name, array] : saved.arrays) {
    if (!name.starts_with(checkpoint::kStatePrefix) && !known.contains(name) && !tasks::is_scaling(name))
      faults.push_back(fmt::format("the weight '{}': trained then, and does not now", name));
  }
  if (faults.size() > kShown + 1) {
    faults[kShown] = fmt::format("and {} more weights", faults.size() - kShown);
    faults.resize(kShown + 1);
  }
  return faults;
}

Arrays StateLayout::stored_in(const checkpoint::Safetensors& saved, const std::string& kind) const {
  Arrays arrays;
  for (size_t i = 0; i < names_.size(); ++i) {
    auto found = kind.empty() ? saved.arrays.end() : saved.arrays.find(state_name(kind, names_[i]));
    if (found == saved.arrays.end() && (kind.empty() || kind == kExact)) found = saved.arrays.find(names_[i]);
    if (found == saved.arrays.end() || found->second.shape() != types_[i].shape) return {};
    arrays.push_back(found->second);
  }
  return arrays;
}

Arrays StateLayout::arrays_in(const checkpoint::Safetensors& saved, const std::string& kind) const {
  Arrays arrays = stored_in(saved, kind);
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = arrays[i].converted(types_[i].dtype).copy();
  return arrays;
}

std::optional<StepState> StateLayout::state_in(const checkpoint::Safetensors& saved) const {
  const std::optional<int64_t> updates = count_in(saved, "updates");
  if (!updates || updates > count_in(saved, "step")) return std::nullopt;
  StepState state{{stored_in(saved, kExact)}, *updates};
  for (const std::string& slot : slots_) state.slots.push_back(stored_in(saved, slot));
  return std::ranges::any_of(state.slots, &Arrays::empty) ? std::nullopt : std::optional(state);
}

}  // namespace burnish::train
