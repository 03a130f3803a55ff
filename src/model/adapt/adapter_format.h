#pragma once

#include "checkpoint/safetensors.h"

// The names in burnish's own adapters. docs/fine-tuning.md describes them.
namespace burnish::model {

constexpr int64_t kAdapterVersion = 2;
constexpr const char* kAdapterVersionKey = "burnish.adapter";
constexpr const char* kRankKey = "rank";
constexpr const char* kClassesKey = "classes";

/// In an adapter and in a model alike: the checksums of the runs of LoRA that it holds, joined by commas.
constexpr const char* kStagesKey = "burnish.lora_stages";

/// Alpha over the rank, where that is not one. The second factors are already multiplied by it.
constexpr const char* kScaleKey = "scale";

/// The name that a new last layer's weight has in the tuned model.
constexpr const char* kHeadKey = "head";

constexpr const char* kHeadWeight = "new_head.weight";
constexpr const char* kHeadBias = "new_head.bias";
constexpr const char* kDownSuffix = ".lora_A";
constexpr const char* kUpSuffix = ".lora_B";

/// What stands for a run of LoRA among the stages.
std::string checksum_of_arrays(const checkpoint::Safetensors& adapter);

inline bool is_factor(const std::string& key) { return key.ends_with(kDownSuffix) || key.ends_with(kUpSuffix); }

/// ONNX Runtime's quantisers rename the weights that they pack.
inline std::string name_before_quantising(const std::string& name) {
  for (const std::string_view suffix : {"_quantized", "_Q4", "_Q8"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

}  // namespace burnish::model
