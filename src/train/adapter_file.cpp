#include "train/adapter_file.h"

#include <algorithm>
#include <charconv>

#include "core/errors.h"
#include "onnx/message/class_names.h"

namespace burnish::train {
namespace {

constexpr int64_t kVersion = 1;
constexpr const char* kVersionKey = "burnish.adapter";
constexpr const char* kRankKey = "rank";
constexpr const char* kClassesKey = "classes";
constexpr const char* kNamesKey = "class_names";

// Keys rest on the names that the model's file has, since those of new weights could change with a release.
std::string key_of(const std::string& name, const Adaptation& adaptation) {
  if (const auto& head = adaptation.head(); head && (name == head->weight || name == head->bias)) {
    return name == head->weight ? "new_head.weight" : "new_head.bias";
  }
  for (const importer::LowRankPair& pair : adaptation.pairs()) {
    if (name == pair.down || name == pair.up) return pair.weight + (name == pair.down ? ".lora_A" : ".lora_B");
  }
  return name;
}

// Zero if it is absent.
int64_t number_in(const checkpoint::Safetensors& adapter, const std::string& key) {
  int64_t number = 0;
  if (const auto found = adapter.metadata.find(key); found != adapter.metadata.end()) {
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
  }
  return number;
}

// New weights are made from the numbers in the metadata, so those must be borne out by an array first.
int64_t length_in(const checkpoint::Safetensors& adapter, const std::string& key, std::string_view array_suffix) {
  const int64_t length = number_in(adapter, key);
  for (const auto& [name, array] : adapter.arrays) {
    if (name.ends_with(array_suffix) && array.size() > 0 && std::ranges::count(array.shape(), length) > 0)
      return length;
  }
  reject("its metadata gives {} for '{}', which none of its arrays has; write it again", length, key);
}

Network adapted(Network network, checkpoint::Safetensors adapter) {
  const int64_t version = number_in(adapter, kVersionKey);
  if (version < 1) reject("this is not an adapter that burnish wrote; to load plain weights, use the init-from option");
  if (version > kVersion)
    reject("it has format version {}, and this build reads up to {}; update burnish", version, kVersion);
  Adaptation adaptation;
  if (number_in(adapter, kClassesKey) != 0)
    adaptation.set_classes(network, length_in(adapter, kClassesKey, "new_head.weight"), 0, nullptr);
  if (adapter.metadata.contains(kNamesKey))
    Adaptation::name_classes(network, importer::class_names_in(adapter.metadata[kNamesKey]));
  const auto has_pair = [&](const importer::WeightInfo& weight) {
    return adapter.arrays.contains(weight.name + ".lora_A");
  };
  if (std::ranges::none_of(network.file->weights(), has_pair)) {
    reject("it adapts no weight that {} has; give the model that it was trained on", network.file->name());
  }
  adaptation.add_pairs(network, length_in(adapter, kRankKey, ".lora_A"), 0, has_pair, nullptr);

  for (size_t i = 0; i < network.weights.size(); ++i) {
    const importer::WeightInfo& weight = network.file->weights()[i];
    const std::string key = key_of(weight.name, adaptation);
    const auto stored = adapter.arrays.extract(key);
    if (stored.empty() && adaptation.is_new(weight.name)) reject("it lacks '{}'; write it again", key);
    if (stored.empty()) continue;
    if (stored.mapped().shape() != weight.type.shape) {
      reject("its '{}' is {}, but {} needs {}; give the model that it was trained on", key,
             to_string(stored.mapped().shape()), network.file->name(), to_string(weight.type.shape));
    }
    network.weights[i] = stored.mapped().converted(weight.type.dtype).copy();
  }
  if (!adapter.arrays.empty()) {
    reject("{} has no place for its '{}'; give the model that it was trained on", network.file->name(),
           adapter.arrays.begin()->first);
  }
  return adaptation.folded(network);
}

}  // namespace

checkpoint::Safetensors adapter_of(const Network& trained, const std::vector<size_t>& chosen,
                                   const Adaptation& adaptation) {
  checkpoint::Safetensors adapter;
  adapter.metadata = {{kVersionKey, std::to_string(kVersion)},
                      {kRankKey, std::to_string(adaptation.rank())},
                      {checkpoint::kChecksumKey, ""}};
  if (adaptation.classes() > 0) adapter.metadata[kClassesKey] = std::to_string(adaptation.classes());
  if (!trained.file->classes().empty())
    adapter.metadata[kNamesKey] = importer::class_names_as_text(trained.file->classes());
  for (size_t i = 0; i < trained.weights.size(); ++i) {
    const std::string& name = trained.file->weights()[i].name;
    if (adaptation.is_new(name) || std::ranges::binary_search(chosen, i))
      adapter.arrays[key_of(name, adaptation)] = trained.weights[i];
  }
  return adapter;
}

Network with_adapter(Network network, const std::string& path) {
  checkpoint::Safetensors adapter = checkpoint::read_safetensors(path);
  try {
    return adapted(std::move(network), std::move(adapter));
  } catch (...) {
    ir::rethrow_at(path);
  }
}

}  // namespace burnish::train
