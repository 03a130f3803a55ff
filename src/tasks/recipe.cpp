#include "tasks/recipe.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "data/settings.h"
#include "model/adapt/adapter_file.h"

namespace burnish::tasks {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kRecipeVersion = 1;
constexpr std::array<std::string_view, 3> kPaddingNames{"right", "left", "none"};  // as feed::Padding
constexpr std::array<std::string_view, 5> kEncodingNames{"number", "number-and-flag", "one-hot", "drop-first",
                                                         "ordinal"};

std::vector<std::string> texts_in(const data::Setting& list) {
  std::vector<std::string> texts;
  for (const data::Setting& element : list.list()) texts.push_back(element.text());
  return texts;
}

feed::Feature feature_in(const data::Setting& stored) {
  if (stored.is_number()) return {.fill = stored.number()};
  const auto* name = std::ranges::find(kEncodingNames, stored["encoding"].text());
  if (name == kEncodingNames.end()) stored["encoding"].refuse("is none that this build knows; update burnish");
  feed::Feature feature{static_cast<feed::Feature::Encoding>(name - kEncodingNames.begin()), stored["fill"].number(),
                        texts_in(stored["categories"])};
  if (feature.categories.empty() != (feature.encoding < feed::Feature::Encoding::OneHot))
    stored["categories"].refuse("do not suit the encoding; train the model again");
  return feature;
}

// A table may have thousands of plain numbers, so each of those is only its fill.
Json json_of(const feed::Feature& feature) {
  if (feature.encoding == feed::Feature::Encoding::Number) return feature.fill;
  Json json{{"encoding", kEncodingNames[static_cast<size_t>(feature.encoding)]}, {"fill", feature.fill}};
  if (!feature.categories.empty()) json["categories"] = feature.categories;
  return json;
}

feed::InputRecipe inputs_in(const data::Setting& stored) {
  feed::InputRecipe inputs;
  if (stored["columns"]) {
    stored["columns"].for_each_key([&](const std::string& input, const data::Setting& names) {
      if (names.list().empty()) names.refuse("must name some columns; train the model again");
      inputs.columns[input] = texts_in(names);
      const data::Setting features = stored["features"][input];
      for (const data::Setting& feature : features.list()) inputs.features[input].push_back(feature_in(feature));
      if (features && features.list().size() != names.list().size())
        features.refuse("must have an entry for each column; train the model again");
    });
  }
  if (stored["images"]) inputs.images = data::preparation_from(stored["images"]);
  if (stored["audio"]) inputs.audio = data::audio_features_from(stored["audio"]);
  if (const data::Setting text = stored["text"]) {
    inputs.text = {texts_in(text["columns"]), text["max_length"].count(), text["tokenizer_checksum"].text(),
                   data::tokenizer_settings_from(text["tokenizer"])};
  }
  if (const data::Setting padding = stored["padding"]) {
    const auto* name = std::ranges::find(kPaddingNames, padding.text());
    if (name == kPaddingNames.end()) padding.refuse("must be right, left or none; train the model again");
    inputs.padding = static_cast<feed::Padding>(name - kPaddingNames.begin());
  }
  if (stored["padding_id"]) inputs.padding_id = stored["padding_id"].count();
  return inputs;
}

}  // namespace

std::string to_json(const Recipe& recipe) {
  const feed::InputRecipe& inputs = recipe.inputs;
  Json json{{"version", kRecipeVersion}, {"task", recipe.task}, {"outputs", recipe.outputs}};
  if (!recipe.loss.empty()) json["loss"] = recipe.loss;
  if (!recipe.targets.empty()) json["targets"] = recipe.targets;
  if (!recipe.settings.empty()) json["settings"] = recipe.settings;
  if (!inputs.columns.empty()) json["columns"] = inputs.columns;
  for (const auto& [input, features] : inputs.features) {
    for (const feed::Feature& feature : features) json["features"][input].push_back(json_of(feature));
  }
  if (inputs.images) json["images"] = Json::parse(data::to_json(*inputs.images));
  if (inputs.audio) json["audio"] = Json::parse(data::to_json(*inputs.audio));
  if (inputs.text) {
    json["text"] = {{"columns", inputs.text->columns},
                    {"max_length", inputs.text->max_length},
                    {"tokenizer_checksum", inputs.text->tokenizer_checksum},
                    {"tokenizer", Json::parse(data::to_json(inputs.text->settings))}};
  }
  if (inputs.padding) json["padding"] = kPaddingNames[static_cast<size_t>(*inputs.padding)];
  if (inputs.padding_id) json["padding_id"] = *inputs.padding_id;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Recipe recipe_from(const std::string& json, const std::string& place) {
  const data::Setting stored = data::Setting::parse(json, place);
  if (const int version = stored["version"].count(); version > kRecipeVersion)
    reject("{}: it has format version {}, and this build reads up to {}; update burnish", place, version,
           kRecipeVersion);
  Recipe recipe{stored["task"].text(), stored["loss"].text_or(""), texts_in(stored["outputs"]),
                texts_in(stored["targets"])};
  if (stored["settings"])
    stored["settings"].for_each_key(
        [&](const std::string& key, const data::Setting& value) { recipe.settings[key] = value.text(); });
  recipe.inputs = inputs_in(stored);
  return recipe;
}

std::string task_in(const std::string& json) {
  try {
    return data::Setting::parse(json, "")["task"].text();
  } catch (const InputError&) {
    return {};
  }
}

std::optional<Recipe> recorded_recipe(const model::Network& network) {
  const auto found = network.metadata.find(model::kRecipeKey);
  if (found == network.metadata.end()) return std::nullopt;
  return recipe_from(found->second, fmt::format("{}, its recipe", network.file().name()));
}

}  // namespace burnish::tasks
