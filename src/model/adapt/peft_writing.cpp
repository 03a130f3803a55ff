#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "core/atomic_file.h"
#include "data/settings.h"
#include "data/text.h"
#include "graph/builder.h"
#include "graph/reference.h"
#include "model/adapt/adapter_file.h"
#include "model/adapt/adapter_format.h"
#include "model/adapt/modules.h"
#include "model/adapt/peft.h"
#include "model/class_names.h"

namespace burnish::model {
namespace {

class PeftWriter {
 public:
  explicit PeftWriter(const Network& network)
      : network_(network), adapter_(*network.adapter), modules_(modules_of(network)) {
    if (adapter_.metadata.contains(kScaleKey)) scale_ = data::parse_number(adapter_.metadata.at(kScaleKey)).value_or(1);
    for (const Module& module : modules_) add_factors(module);
    for (const auto& [key, array] : adapter_.arrays) {
      if (!is_factor(key)) add_whole(key, array);
    }
    for (const char* key : {kStagesKey, kClassesKey, kClassNamesKey, kRecipeKey}) {
      if (adapter_.metadata.contains(key)) weights.metadata[key] = adapter_.metadata.at(key);
    }
  }

  checkpoint::Safetensors weights{.metadata = {{"format", "pt"}}};

  nlohmann::json settings() const {
    const double alpha = scale_ * static_cast<double>(rank_);
    const data::Setting config = data::settings_beside(network_.path, "config.json");
    const bool is_language = !adapter_.metadata.contains(kClassesKey) && data::names_language_model(config);
    const auto or_null = [](bool holds, const nlohmann::json& value) { return holds ? value : nlohmann::json(); };
    const std::string base = config["_name_or_path"].text_or("");
    return {{"peft_type", "LORA"},
            {"task_type", or_null(is_language, "CAUSAL_LM")},
            {"base_model_name_or_path", or_null(!base.empty(), base)},
            {"r", rank_},
            {"lora_alpha", alpha == std::round(alpha) ? nlohmann::json(std::llround(alpha)) : nlohmann::json(alpha)},
            {"lora_dropout", 0.0},
            {"bias", "none"},
            {"fan_in_fan_out", has_conv1d_},
            {"inference_mode", true},
            {"target_modules", adapted_},
            {"modules_to_save", or_null(!saved_.empty(), saved_)}};
  }

 private:
  void add(const std::string& name, const ir::Value& value) {
    weights.arrays["base_model.model." + name] = ir::ReferenceEvaluator()(value);
  }

  void add_factors(const Module& module) {
    const std::string key = name_before_quantising(module.weight);
    if (!adapter_.arrays.contains(key + kDownSuffix)) return;
    const auto factor = [&](const char* suffix) {
      const ir::Value stored = ir::constant(adapter_.arrays.at(key + suffix).converted(DType::Float32));
      return module.window.empty() ? matrix_transpose(stored) : stored;
    };
    rank_ = factor(kDownSuffix).dim(0);
    add(module.name + ".lora_A.weight", factor(kDownSuffix));
    add(module.name + ".lora_B.weight", slice(factor(kUpSuffix), 0, module.first_output, module.outputs) / scale_);
    adapted_.insert(module.name);
    // A Linear's weight keeps its name only with its outputs first. GPT-2's own layers have their inputs first.
    has_conv1d_ = has_conv1d_ || (!module.has_outputs_first && module.weight == module.name + ".weight");
  }

  void add_whole(const std::string& key, const Array& array) {
    const bool is_head = key == kHeadWeight || key == kHeadBias;
    const std::string& weight = is_head ? adapter_.metadata.at(kHeadKey) : key;
    const auto module = std::ranges::find(modules_, weight, &Module::weight);
    if (module == modules_.end())
      return add(network_.parameters[network_.position_of(key).value()].info.shown_name(), ir::constant(array));
    const bool is_adapted = adapted_.contains(module->name);
    if (!is_adapted) saved_.insert(module->name);
    if (is_head) weights.metadata[kHeadKey] = module->name;
    const std::string scope = module->name + (is_adapted ? ".base_layer" : "");
    if (key == kHeadBias) return add(scope + ".bias", reshape(ir::constant(array), {-1}));
    add(scope + ".weight", module->has_outputs_first ? ir::constant(array) : matrix_transpose(ir::constant(array)));
  }

  const Network& network_;
  const checkpoint::Safetensors& adapter_;
  std::vector<Module> modules_;
  std::set<std::string> adapted_, saved_;
  int64_t rank_ = 0;
  double scale_ = 1;
  bool has_conv1d_ = false;
};

}  // namespace

bool names_peft_folder(const std::string& path) {
  std::error_code ignored;
  return path.ends_with('/') || std::filesystem::is_directory(path, ignored);
}

void write_peft_adapter(const std::string& folder, const Network& network) {
  const PeftWriter writer(network);
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  AtomicFile settings(std::filesystem::path(folder) / kPeftSettingsFile);
  settings.write(writer.settings().dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  checkpoint::write_safetensors(std::filesystem::path(folder) / kPeftWeightsFile, writer.weights);
  settings.commit();
}

}  // namespace burnish::model
