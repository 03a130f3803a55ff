#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <ranges>

#include "core/errors.h"
#include "data/settings.h"
#include "data/tokenizer/pattern.h"
#include "graph/builder.h"
#include "graph/linear.h"
#include "model/adapt/adapter_file.h"
#include "model/adapt/adapter_format.h"
#include "model/adapt/head.h"
#include "model/adapt/modules.h"
#include "model/adapt/peft.h"
#include "model/class_names.h"

namespace burnish::model {
namespace {

constexpr const char* kOtherModel = "give the model that it was trained on";

// A setting that is not listed here may change what the tensors mean, so it must be off.
void require_plain_lora(const data::Setting& settings) {
  constexpr std::array kUnderstood{
      "peft_type",       "peft_version",        "task_type",      "base_model_name_or_path",
      "revision",        "auto_mapping",        "inference_mode", "use_rslora",
      "rank_pattern",    "alpha_pattern",       "target_modules", "exclude_modules",
      "modules_to_save", "layers_to_transform", "layers_pattern", "bias",
      "fan_in_fan_out",  "megatron_core",       "eva_config",     "runtime_config"};
  constexpr std::array kStartsThatSpareTheBase{"gaussian", "eva", "orthogonal"};
  if (settings["peft_type"].text_or("LORA") != "LORA")
    settings["peft_type"].refuse("is not LORA, and no other method is implemented; merge it in PEFT, and export that");
  settings.for_each_key([&](const std::string& key, const data::Setting& value) {
    bool is_on = value.is_flag() ? value.flag_or(false) : value.is_text() || (value.is_list() && !value.list().empty());
    if (value.is_object()) value.for_each_key([&](const std::string&, const data::Setting&) { is_on = true; });
    if (key == "init_lora_weights")
      is_on = value.is_text() && std::ranges::count(kStartsThatSpareTheBase, value.text()) == 0;
    if (is_on && std::ranges::count(kUnderstood, key) == 0)
      value.refuse("is set, and is not implemented; merge the adapter in PEFT, and export that model");
  });
}

bool matches_module(const std::string& pattern, const std::string& module, const data::Setting& place) {
  try {
    return !data::regex_pattern("^(.*\\.)?(" + pattern + ")$")(module).empty();
  } catch (const InputError&) {
    place.refuse("is under a pattern that cannot be matched; give the module's name instead");
  }
}

// The first pattern that matches the end of the module's name decides.
double setting_for(const std::string& module, const data::Setting& usual, const data::Setting& patterns) {
  data::Setting chosen;
  if (patterns) {
    patterns.for_each_key([&](const std::string& pattern, const data::Setting& value) {
      if (!chosen && matches_module(pattern, module, value)) chosen = value;
    });
  }
  return (chosen ? chosen : usual).number();
}

// The one item with this name. An export may lack the outer modules of the model that was adapted, or have more.
template <class Items, class NameOf>
auto named_in(const Items& items, const std::string& name, const NameOf& name_of) -> decltype(items.data()) {
  std::vector<decltype(items.data())> alike;
  for (const auto& item : items) {
    const std::string& own = std::invoke(name_of, item);
    if (own == name) return &item;
    if (own.ends_with("." + name) || name.ends_with("." + own)) alike.push_back(&item);
  }
  return alike.size() == 1 ? alike[0] : nullptr;
}

// A module's tensors, by the rest of their names, such as "lora_A.weight" or "bias".
using ModuleTensors = std::map<std::string, ir::Value>;

std::map<std::string, ModuleTensors> by_module(const checkpoint::Safetensors& stored) {
  constexpr std::string_view kPrefix = "base_model.model.";
  std::map<std::string, ModuleTensors> modules;
  for (const auto& [key, array] : stored.arrays) {
    std::string name = key.starts_with(kPrefix) ? key.substr(kPrefix.size()) : key;
    for (const std::string_view wrapper : {".base_layer.", ".modules_to_save.", ".default."}) {
      if (const size_t place = name.find(wrapper); place != std::string::npos) name.erase(place, wrapper.size() - 1);
    }
    const size_t dot = std::min(name.find(".lora_"), name.rfind('.'));
    if (dot == std::string::npos ||
        !modules[name.substr(0, dot)]
             .emplace(name.substr(dot + 1), ir::constant(array.converted(DType::Float32).copy()))
             .second)
      reject("its '{}' is no tensor of a module; save the adapter again in PEFT", key);
  }
  return modules;
}

ir::Value take(ModuleTensors& tensors, const std::string& name) {
  const auto found = tensors.extract(name);
  return found.empty() ? ir::Value() : found.mapped();
}

class PeftReader {
 public:
  PeftReader(data::Setting settings, const checkpoint::Safetensors& stored, Network& network,
             const std::function<Type()>& features)
      : settings_(std::move(settings)), stored_(stored), network_(network), features_(features) {}

  checkpoint::Safetensors read() && {
    std::map<std::string, ModuleTensors> all = by_module(stored_);
    part_shared_weights(all);
    for (auto& [name, tensors] : all) {
      take_head(name, tensors);
      take_factors(name, tensors);
      const ir::Value change = take_table_change(name, tensors);
      for (const auto& [kind, value] : tensors) replace(name, kind, value);
      if (change) change_table(name, change);
    }
    if (factors_.empty()) reject("it has no LoRA factors beside a product or a convolution, which burnish needs");
    join_factors();
    adapter_.metadata[kStagesKey] = checksum_of_arrays(stored_);
    for (const char* key : {kStagesKey, kClassNamesKey, kRecipeKey}) {
      if (stored_.metadata.contains(key)) adapter_.metadata[key] = stored_.metadata.at(key);
    }
    const auto values = std::views::values(values_);
    const auto give = [&](const ir::Values&, ir::Reader&) { return ir::Values(values.begin(), values.end()); };
    const Arrays arrays = runtime::Function(give, {.threads = network_.target.threads})({});
    for (const auto& [key, value] : values_) adapter_.arrays[key] = arrays[adapter_.arrays.size()];
    return std::move(adapter_);
  }

 private:
  struct Factors {
    const Module* module;
    ir::Value down, up;  // in PEFT's order, with the outputs first
  };

  [[noreturn]] void refuse_unknown(const std::string& name) const {
    reject("{} has no place for its '{}'; {}", network_.file().name(), name, kOtherModel);
  }

  void require_shape(const std::string& name, const ir::Value& value, const Shape& wanted) const {
    if (value.shape() == wanted) return;
    reject("its '{}' is {}, but {} needs {}; {}", name, to_string(value.shape()), network_.file().name(),
           to_string(wanted), kOtherModel);
  }

  const Parameter* parameter_named(const std::string& name) const {
    return named_in(network_.parameters, name, [](const Parameter& p) -> const auto& { return p.info.shown_name(); });
  }

  // PEFT changes one module, and not what shares its weight.
  void part_shared_weights(const std::map<std::string, ModuleTensors>& all) {
    modules_ = modules_of(network_);
    bool unties = false, replaces = false;
    for (const auto& [name, tensors] : all) {
      const Module* module = named_in(modules_, name, &Module::name);
      const Parameter* table = parameter_named(name + ".weight");
      unties = unties || (module != nullptr && module->is_tied) || (table != nullptr && table->info.is_table);
      replaces = replaces || tensors.contains("weight") || tensors.contains("bias");
    }
    if (unties) untie_layers(network_);
    if (replaces) split_merged_constants(network_, nullptr);
    if (unties || replaces) modules_ = modules_of(network_);
  }

  // A saved last layer may have other classes than the export's, or take the place of a quantised one.
  void take_head(const std::string& name, ModuleTensors& tensors) {
    if (!tensors.contains("weight") || tensors["weight"].rank() < 2) return;
    const int64_t classes = tensors["weight"].dim(0);
    const Module* old = named_in(modules_, name, &Module::name);
    const bool is_ours = stored_.metadata.contains(kHeadKey) && stored_.metadata.at(kHeadKey) == name;
    if (!is_ours && (old == nullptr || (old->outputs == classes && !old->is_quantised))) return;
    Network trial = network_;
    replace_head(trial, {classes, {}, 0, features_}, nullptr);
    if (!is_ours && trial.head->weight != old->weight && trial.position_of(old->weight)) return;
    const std::vector<Module> modules = modules_of(trial);
    values_[kHeadWeight] =
        oriented(*std::ranges::find(modules, trial.head->weight, &Module::weight), name, take(tensors, "weight"));
    if (const auto bias = trial.position_of(trial.head->bias); bias && tensors.contains("bias")) {
      require_shape(name + ".bias", tensors["bias"], {classes});
      values_[kHeadBias] = reshape(take(tensors, "bias"), trial.parameters[*bias].info.type.shape);
    }
    adapter_.metadata[kClassesKey] = std::to_string(classes);
  }

  // From PyTorch's order to the graph's. A weight that kept its name through the export kept its order too.
  ir::Value oriented(const Module& module, const std::string& name, const ir::Value& weight) const {
    const bool is_conv1d = settings_["fan_in_fan_out"].flag_or(false) && module.weight == module.name + ".weight";
    const bool turns = !module.has_outputs_first && !is_conv1d;
    Shape shape = module.has_outputs_first || turns ? Shape{module.all_outputs, module.inputs}
                                                    : Shape{module.inputs, module.all_outputs};
    shape.insert(shape.end(), module.window.begin(), module.window.end());
    require_shape(name + ".weight", weight, shape);
    return (turns ? matrix_transpose(weight) : weight) / module.factor;
  }

  // Gives the second factor scaled.
  std::pair<ir::Value, ir::Value> take_pair(const std::string& name, ModuleTensors& tensors, const std::string& first,
                                            const std::string& second) {
    const ir::Value down = take(tensors, first), up = take(tensors, second);
    if (!down && !up) return {};
    if (!down || !up) reject("it lacks '{}.{}'; save the adapter again in PEFT", name, down ? second : first);
    const double rank = setting_for(name, settings_["r"], settings_["rank_pattern"]);
    if (down.rank() < 2 || down.dim(0) < 1 || static_cast<double>(down.dim(0)) != rank)
      reject("its '{}.{}' is {}, but {} gives a rank of {}; save the adapter again in PEFT", name, first,
             to_string(down.shape()), kPeftSettingsFile, rank);
    const double alpha = setting_for(name, settings_["lora_alpha"], settings_["alpha_pattern"]);
    return {down, up * (alpha / (settings_["use_rslora"].flag_or(false) ? std::sqrt(rank) : rank))};
  }

  void take_factors(const std::string& name, ModuleTensors& tensors) {
    const auto [down, up] = take_pair(name, tensors, "lora_A.weight", "lora_B.weight");
    if (!down) return;
    const Module* module = named_in(modules_, name, &Module::name);
    if (module == nullptr || std::ranges::count(factors_[module->weight], module, &Factors::module) > 0)
      refuse_unknown(name + ".lora_A.weight");
    Shape shape{down.dim(0), module->inputs};
    shape.insert(shape.end(), module->window.begin(), module->window.end());
    require_shape(name + ".lora_A.weight", down, shape);
    shape = {module->outputs, down.dim(0)};
    shape.resize(down.rank(), 1);
    require_shape(name + ".lora_B.weight", up, shape);
    factors_[module->weight].push_back({module, down, up});
  }

  ir::Value take_table_change(const std::string& name, ModuleTensors& tensors) {
    const auto [down, up] = take_pair(name, tensors, "lora_embedding_A", "lora_embedding_B");
    return down ? matrix_transpose(matmul(up, down)) : ir::Value();
  }

  void change_table(const std::string& name, const ir::Value& change) {
    const Parameter* table = parameter_named(name + ".weight");
    if (table == nullptr || !is_float(table->info.type.dtype)) refuse_unknown(name + ".lora_embedding_A");
    require_shape(name + ".lora_embedding_A", change, table->info.type.shape);
    const auto [entry, is_new] = values_.emplace(table->info.name, convert(ir::constant(table->value), DType::Float32));
    entry->second = entry->second + change;
  }

  void replace(const std::string& name, const std::string& kind, const ir::Value& value) {
    if (kind == "num_batches_tracked") return;  // which no export has
    const Module* module = kind == "weight" ? named_in(modules_, name, &Module::name) : nullptr;
    const Parameter* parameter = module != nullptr ? &network_.parameters[*network_.position_of(module->weight)]
                                                   : parameter_named(name + "." + kind);
    if (parameter == nullptr || !is_float(parameter->info.type.dtype) || values_.contains(parameter->info.name))
      refuse_unknown(name + "." + kind);
    if (module == nullptr) require_shape(name + "." + kind, value, parameter->info.type.shape);
    values_[parameter->info.name] = module != nullptr ? oriented(*module, name, value) : value;
  }

  // Ours have one rank, so the smaller are padded with zeros. Modules that share a product each take some of it.
  void join_factors() {
    int64_t rank = 0;
    for (const auto& [weight, parts] : factors_) {
      int64_t sum = 0;
      for (const Factors& part : parts) sum += part.down.dim(0);
      rank = std::max(rank, sum);
    }
    for (const auto& [weight, parts] : factors_) {
      int64_t first = 0;
      for (const auto& [module, down, up] : parts) {
        const auto add = [&](const char* suffix, const ir::Value& factor, Axes before, Axes after) {
          before.resize(factor.rank());
          after.resize(factor.rank());
          const ir::Value padded = pad(factor, before, after);
          ir::Value& sum = values_[name_before_quantising(weight) + suffix];
          sum = ir::accumulate(sum, module->window.empty() ? matrix_transpose(padded) : padded);
        };
        const int64_t rest = rank - first - down.dim(0);
        add(kDownSuffix, down, {first}, {rest});
        add(kUpSuffix, up, {module->first_output, first},
            {module->all_outputs - module->first_output - module->outputs, rest});
        first += down.dim(0);
      }
    }
    adapter_.metadata[kRankKey] = std::to_string(rank);
  }

  data::Setting settings_;
  const checkpoint::Safetensors& stored_;
  Network& network_;
  const std::function<Type()>& features_;
  std::vector<Module> modules_;
  std::map<std::string, std::vector<Factors>> factors_;  // by the weight
  std::map<std::string, ir::Value> values_;              // by the key in our adapter
  checkpoint::Safetensors adapter_{.metadata = {{kAdapterVersionKey, std::to_string(kAdapterVersion)}}};
};

}  // namespace

checkpoint::Safetensors read_peft_adapter(const std::string& folder, Network& network,
                                          const std::function<Type()>& features) {
  const std::filesystem::path root = folder;
  for (const char* name : {kPeftSettingsFile, kPeftWeightsFile}) {
    if (std::error_code ignored; !std::filesystem::exists(root / name, ignored))
      reject("{}: it has no {}; give a folder that PEFT's save_pretrained wrote as safetensors", folder, name);
  }
  const data::Setting settings = data::Setting::read(root / kPeftSettingsFile);
  require_plain_lora(settings);
  const checkpoint::Safetensors stored = checkpoint::read_safetensors(root / kPeftWeightsFile);
  try {
    return PeftReader(settings, stored, network, features).read();
  } catch (...) {
    ir::rethrow_at((root / kPeftWeightsFile).string());
  }
}

}  // namespace burnish::model
