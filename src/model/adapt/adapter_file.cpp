#include "model/adapt/adapter_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <ranges>

#include "checkpoint/checksum.h"
#include "core/errors.h"
#include "data/bytes.h"
#include "data/settings.h"
#include "graph/assembly.h"
#include "graph/builder.h"
#include "graph/reference.h"
#include "model/adapt/adapter_format.h"
#include "model/adapt/head.h"
#include "model/adapt/lora.h"
#include "model/adapt/peft.h"
#include "model/class_names.h"

namespace burnish::model {
namespace {

using checkpoint::Safetensors;
using Words = std::vector<std::string>;

// Keys rest on the names that the model's file has, since those of new weights could change with a release.
std::string key_of(const std::string& name, const Network& network) {
  if (const auto& head = network.head; head && (name == head->weight || name == head->bias))
    return name == head->weight ? kHeadWeight : kHeadBias;
  for (const importer::LoraFactors& layer : network.lora->layers) {
    if (name == layer.down || name == layer.up)
      return name_before_quantising(layer.weight) + (name == layer.down ? kDownSuffix : kUpSuffix);
  }
  return name;
}

// Zero if it is absent.
int64_t number_in(const Safetensors& adapter, const std::string& key) {
  int64_t number = 0;
  if (const auto found = adapter.metadata.find(key); found != adapter.metadata.end())
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
  return number;
}

// New weights are made from the numbers in the metadata, so those must be borne out by an array first.
int64_t length_in(const Safetensors& adapter, const std::string& key, std::string_view array_suffix) {
  const int64_t length = number_in(adapter, key);
  for (const auto& [name, array] : adapter.arrays) {
    if (name.ends_with(array_suffix) && array.size() > 0 && std::ranges::count(array.shape(), length) > 0)
      return length;
  }
  reject("its metadata gives {} for '{}', which none of its arrays has; write it again", length, key);
}

Words stages_in(const std::map<std::string, std::string>& metadata) {
  Words stages;
  if (const auto found = metadata.find(kStagesKey); found != metadata.end()) {
    for (const auto stage : std::views::split(found->second, ',')) stages.emplace_back(stage.begin(), stage.end());
  }
  return stages;
}

void add_stages(std::map<std::string, std::string>& metadata, const Words& added) {
  Words stages = stages_in(metadata);
  stages.insert(stages.end(), added.begin(), added.end());
  metadata[kStagesKey] = fmt::format("{}", fmt::join(stages, ","));
}

// Two stages add up to one whose rank is the sum of theirs. A layer that one of them lacks has zeros for that one.
void prepend_stage(Safetensors& adapter, const Safetensors& earlier, bool has_new_head) {
  const int64_t first_rank = number_in(earlier, kRankKey);
  const int64_t second_rank = number_in(adapter, kRankKey);
  const auto widened = [&](const std::string& key, const Array& factor, int64_t before, int64_t after) {
    const bool has_rank_first = key.ends_with(kDownSuffix) == (factor.rank() > 2);
    Axes front(factor.rank());
    Axes back(factor.rank());
    front[has_rank_first ? 0 : 1] = before;
    back[has_rank_first ? 0 : 1] = after;
    return ir::pad(ir::constant(factor), front, back);
  };
  std::map<std::string, ir::Value> factors;
  for (const auto& [key, array] : adapter.arrays) {
    if (is_factor(key)) factors[key] = widened(key, array, first_rank, 0);
  }
  for (const auto& [key, array] : earlier.arrays) {
    if (is_factor(key)) {
      const ir::Value factor = widened(key, array, 0, second_rank);
      factors[key] = factors.contains(key) ? factors[key] + ir::convert(factor, factors[key].dtype()) : factor;
    } else if (!has_new_head || !key.starts_with("new_head.")) {
      adapter.arrays.emplace(key, array);
    }
  }
  for (const auto& [key, factor] : factors) adapter.arrays[key] = ir::ReferenceEvaluator()(factor);
  adapter.metadata[kRankKey] = std::to_string(first_rank + second_rank);
  adapter.metadata.erase(kScaleKey);
}

Safetensors adapter_of(const Network& network, const std::vector<size_t>& trained) {
  Safetensors adapter{.metadata = {{kAdapterVersionKey, std::to_string(kAdapterVersion)},
                                   {kRankKey, std::to_string(network.lora->rank)},
                                   {checkpoint::kChecksumKey, ""}}};
  for (size_t i = 0; i < network.parameters.size(); ++i) {
    const Parameter& parameter = network.parameters[i];
    if (network.is_new(parameter.info.name) || std::ranges::binary_search(trained, i))
      adapter.arrays[key_of(parameter.info.name, network)] = parameter.value;
  }
  if (const double scale = network.lora->layers[0].scale; scale != 1) {
    adapter.metadata[kScaleKey] = fmt::to_string(scale);
    for (auto& [key, array] : adapter.arrays) {
      if (key.ends_with(kUpSuffix)) array = scaled_factor(array, scale);
    }
  }
  if (network.head) adapter.metadata[kClassesKey] = std::to_string(network.head_outputs);
  for (const char* key : {kClassNamesKey, kRecipeKey}) {
    if (network.metadata.contains(key)) adapter.metadata[key] = network.metadata.at(key);
  }
  return adapter;
}

// The network then holds the adapter, whether it was trained or loaded.
void fold_and_record(Network& network, Safetensors adapter, const Words& stages) {
  add_stages(network.metadata, stages);
  adapter.metadata.erase(kStagesKey);
  if (network.head) adapter.metadata[kHeadKey] = network.head->weight;
  if (const auto& earlier = network.adapter) {
    prepend_stage(adapter, *earlier, adapter.metadata.contains(kClassesKey));
    for (const char* key : {kClassesKey, kHeadKey}) {
      if (earlier->metadata.contains(key)) adapter.metadata.emplace(key, earlier->metadata.at(key));
    }
    add_stages(adapter.metadata, stages_in(earlier->metadata));
  }
  add_stages(adapter.metadata, stages);
  network.adapter = std::make_shared<const Safetensors>(std::move(adapter));
  fold_lora(network);
  network.head.reset();
}

Safetensors read_adapter(const Safetensors& stored) {
  const int64_t version = number_in(stored, kAdapterVersionKey);
  if (version < 1)
    reject(
        "this is not an adapter that burnish wrote; give PEFT's with its folder, or plain weights with the init-from "
        "option");
  if (version > kAdapterVersion)
    reject("it has format version {}, and this build reads up to {}; update burnish", version, kAdapterVersion);
  Safetensors adapter{.metadata = stored.metadata};
  adapter.metadata[kAdapterVersionKey] = std::to_string(kAdapterVersion);
  for (const auto& [key, array] : stored.arrays) {
    const size_t dot = is_factor(key) ? key.rfind('.') : 0;  // version 1 kept the quantiser's names
    adapter.arrays[name_before_quantising(key.substr(0, dot)) + key.substr(dot)] = array.copy();
  }
  if (!adapter.metadata.contains(kStagesKey)) adapter.metadata[kStagesKey] = checksum_of_arrays(adapter);
  return adapter;
}

void take_values(Network& network, Safetensors adapter) {
  const std::string& model = network.file().name();
  for (Parameter& parameter : network.parameters) {
    const std::string key = key_of(parameter.info.name, network);
    const auto stored = adapter.arrays.extract(key);
    if (stored.empty() && network.is_new(parameter.info.name)) reject("it lacks '{}'; write it again", key);
    if (stored.empty()) continue;
    Array value = stored.mapped();
    const Shape& wanted = parameter.info.type.shape;
    // A quantiser turns a Gemm into a MatMul, whose matrix lies the other way round.
    if (key == kHeadWeight && value.rank() == 2 && value.shape() != wanted) value = value.transposed({1, 0});
    if (value.shape() != wanted) {
      reject("its '{}' is {}, but {} needs {}; give the model that it was trained on", key,
             to_string(stored.mapped().shape()), model, to_string(wanted));
    }
    parameter.value = value.converted(parameter.info.type.dtype);
  }
  if (!adapter.arrays.empty())
    reject("{} has no place for its '{}'; give the model that it was trained on", model, adapter.arrays.begin()->first);
}

void add_factors(Network& network, const Safetensors& adapter) {
  const auto has_factors = [&](const importer::WeightInfo& weight) {
    return adapter.arrays.contains(name_before_quantising(weight.name) + kDownSuffix);
  };
  if (std::ranges::none_of(network.parameters, has_factors, &Parameter::info))
    reject("it adapts no weight that {} has; give the model that it was trained on", network.file().name());
  add_lora(network, length_in(adapter, kRankKey, kDownSuffix), 0, has_factors, nullptr);
  take_values(network, adapter);
}

void apply(Network& network, const Safetensors& adapter, const std::function<Type()>& features, const Notes& notes) {
  const Words stages = stages_in(adapter.metadata);
  const Words held = stages_in(network.metadata);
  const auto known =
      std::ranges::count_if(stages, [&](const std::string& stage) { return std::ranges::count(held, stage) > 0; });
  if (known > 0 && known == std::ssize(stages))
    return note(notes, fmt::format("{} already holds this adapter, so it is not applied again", network.file().name()));
  if (known > 0) reject("{} already holds a part of it; give the model that it was trained on", network.file().name());

  const auto names = adapter.metadata.find(kClassNamesKey);
  const Words classes = names == adapter.metadata.end() ? Words() : names_in_list(names->second);
  if (number_in(adapter, kClassesKey) != 0) {
    const int64_t outputs = length_in(adapter, kClassesKey, kHeadWeight);
    replace_head(network, {outputs, std::ssize(classes) == outputs ? classes : Words(), 0, features}, nullptr);
  }
  if (!classes.empty()) name_classes(network, classes);
  add_factors(network, adapter);
  if (adapter.metadata.contains(kRecipeKey)) network.metadata[kRecipeKey] = adapter.metadata.at(kRecipeKey);
  fold_and_record(network, adapter, stages);
}

}  // namespace

std::string checksum_of_arrays(const Safetensors& adapter) {
  uint32_t crc = 0;
  for (const auto& [key, array] : adapter.arrays) crc = checkpoint::checksum(data::text_of(array), crc);
  return fmt::format("{:08x}", crc);
}

void finish_training(Network& network, const std::vector<size_t>& trained) {
  for (Parameter& parameter : network.parameters) parameter.padding_row.reset();
  if (network.lora) {
    const Safetensors adapter = adapter_of(network, trained);
    return fold_and_record(network, adapter, {checksum_of_arrays(adapter)});
  }
  // Tied weights are parted again, as they are in the file.
  std::vector<importer::ModelFile::Loaded> files;
  files.reserve(network.graphs.size());
  for (const Graph& graph : network.graphs) files.push_back({graph.file, network.weights_of(files.size())});
  network.restock(std::move(files));
  network.adapter.reset();
  network.head.reset();
}

std::optional<Network> without_adapter(Network network) {
  if (!network.adapter || network.lora) return std::nullopt;
  Safetensors undoing = *network.adapter;
  for (auto& [key, array] : undoing.arrays) {
    if (!is_factor(key)) return std::nullopt;
    if (key.ends_with(kUpSuffix)) array = scaled_factor(array, -1);
  }
  add_factors(network, undoing);
  return network;
}

void apply_adapter(Network& network, const std::string& path, const std::function<Type()>& features,
                   const Notes& notes) {
  // PEFT's file of weights means nothing without the settings beside it.
  std::filesystem::path folder = path;
  if (folder.filename() == kPeftWeightsFile) folder.replace_filename(folder.has_parent_path() ? "" : "./");
  const bool is_peft =
      names_peft_folder(folder) && (folder == path || !data::file_beside(path, kPeftSettingsFile).empty());
  Network adapted = network;
  const Safetensors stored =
      is_peft ? read_peft_adapter(folder, adapted, features) : checkpoint::read_safetensors(path);
  try {
    apply(adapted, read_adapter(stored), features, notes);
    adapted.adapter_paths.push_back(is_peft ? (folder / kPeftWeightsFile).string() : path);
    network = std::move(adapted);
  } catch (...) {
    ir::rethrow_at(path);
  }
}

}  // namespace burnish::model
