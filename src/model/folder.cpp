#include "model/folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/settings.h"
#include "data/text.h"
#include "model/class_names.h"
#include "model/twins.h"

namespace burnish::model {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEncoderFile = "encoder_model.onnx";
constexpr const char* kPastDecoderFile = "decoder_with_past_model.onnx";

// The first of these that is there is the one that is run.
constexpr std::array kDecoderFiles{"decoder_model.onnx", "decoder_model_merged.onnx", kPastDecoderFile};

constexpr std::array kCompanionNames{"config.json",
                                     "generation_config.json",
                                     "genai_config.json",
                                     "preprocessor_config.json",
                                     "processor_config.json",
                                     "tokenizer.json",
                                     "tokenizer_config.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "normalizer.json",
                                     "vocab.json",
                                     "vocab.txt",
                                     "merges.txt",
                                     "tokenizer.model",
                                     "spiece.model",
                                     "sentencepiece.bpe.model",
                                     "chat_template.jinja",
                                     "modules.json",
                                     "sentence_bert_config.json",
                                     "config_sentence_transformers.json",
                                     "1_Pooling/config.json"};

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::vector<std::string> decoders_in(const fs::path& place) {
  std::vector<std::string> paths;
  for (const char* name : kDecoderFiles) {
    if (is_there(place / name)) paths.push_back(place / name);
  }
  return paths;
}

// An encoder is exported by itself, so its weights lack the start of their names in Transformers. The decoder's have
// it.
std::string encoder_module(const importer::ModelFile& decoder) {
  for (const importer::WeightInfo& weight : decoder.weights()) {
    if (const size_t place = weight.shown_name().find("decoder."); weight.trains && place != std::string::npos)
      return weight.shown_name().substr(0, place) + "encoder.";
  }
  return "encoder.";
}

Network load_encoder_and_decoders(const fs::path& place, const runtime::Target& target) {
  const std::vector<std::string> decoders = decoders_in(place);
  if (decoders[0].ends_with(kPastDecoderFile))
    reject("{}: it lacks {}, which starts a sequence; export the model again", place.string(), kDecoderFiles[0]);
  Network network{.target = target, .path = place / kEncoderFile};
  std::vector files{importer::ModelFile::load(network.path), importer::ModelFile::load(decoders[0])};
  network.graphs = {{.prefix = "encoder/", .alias_prefix = encoder_module(*files[1].file)}, {.prefix = "decoder/"}};
  network.metadata = files[0].file->metadata();
  network.restock(std::move(files));
  for (const std::string& path : std::span(decoders).subspan(1))
    network.twins.push_back(twin_of(network, 1, importer::ModelFile::load(path)));
  return network;
}

Network load_model_in(const fs::path& folder, const runtime::Target& target) {
  std::error_code ignored;
  for (const fs::path& place : {folder, folder / "onnx"}) {
    if (fs::is_regular_file(place / "model.onnx", ignored)) return Network::load(place / "model.onnx", target);
    if (is_there(place / kEncoderFile) && !decoders_in(place).empty()) return load_encoder_and_decoders(place, target);
  }
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".onnx" && !entry.is_directory(ignored)) files.push_back(entry.path());
  }
  if (files.empty()) reject("{}: this is a folder with no ONNX file in it; give the path of a model", folder.string());
  const auto is_for_encoder = [&] {
    return data::settings_beside(files[0], "config.json")["is_encoder_decoder"].flag_or(false);
  };
  if (!decoders_in(folder).empty() && is_for_encoder())
    reject("{}: it lacks {}, which its decoder needs; export the model again", folder.string(), kEncoderFile);
  if (files.size() > 1) {
    reject("{}: the folder holds {} ONNX files; name one, such as {}", folder.string(), files.size(),
           std::ranges::min(files));
  }
  return Network::load(files[0], target);
}

// A new last layer outdates the labels.
void update_labels(nlohmann::ordered_json& config, const Network& network) {
  const std::vector<std::string> names = class_names(network);
  const importer::Port* scores = network.file().output_named(network.file().prediction());
  const bool still_fits = config.contains("id2label") && scores != nullptr && scores->shape &&
                          std::ranges::count(*scores->shape, std::ssize(config["id2label"])) > 0;
  if (names.empty() && (still_fits || network.graphs.size() > 1)) return;
  config.erase("id2label");
  config.erase("label2id");
  for (size_t i = 0; i < names.size(); ++i) {
    config["id2label"][std::to_string(i)] = names[i];
    config["label2id"][names[i]] = i;
  }
}

}  // namespace

Network load_folder(const std::string& folder, const runtime::Target& target) {
  Network network = load_model_in(folder, target);
  network.folder = folder;
  return network;
}

std::vector<std::string> graph_paths(const Network& network) {
  std::vector<std::string> paths{network.path};
  for (const Graph& graph : std::span(network.graphs).subspan(1)) paths.push_back(graph.file->name());
  for (const Twin& twin : network.twins) paths.push_back(twin.file->name());
  return paths;
}

SavedGraph graph_to_save(const Network& network, size_t position) {
  const importer::ModelFile::Loaded contents =
      position < network.graphs.size()
          ? importer::ModelFile::Loaded{network.graphs[position].file, network.weights_of(position)}
          : with_current_weights(network, network.twins[position - network.graphs.size()]);
  return {graph_paths(network)[position], contents, position == 0 ? network.metadata : contents.file->metadata()};
}

std::string Companion::contents(const Network& network) const {
  using Json = nlohmann::ordered_json;
  std::string stored = source.empty() ? "{}" : std::string(data::text_of(MappedFile(source)));
  const auto patch = network.settings_patches.find(name);
  if (patch == network.settings_patches.end() && name != "config.json") return stored;
  const Json before = Json::parse(stored, nullptr, false);
  if (!before.is_object()) return stored;
  Json after = before;
  if (name == "config.json") update_labels(after, network);
  if (patch != network.settings_patches.end()) after.merge_patch(Json::parse(patch->second));
  return after == before ? stored : after.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<Companion> companions_of(const Network& network) {
  std::vector<Companion> companions;
  for (const char* name : kCompanionNames) {
    std::string source = data::file_beside(network.path, name);
    if (!source.empty() || (network.settings_patches.contains(name) && std::string_view(name) == "vocab.json"))
      companions.push_back({name, std::move(source)});
  }
  return companions;
}

void patch_settings(Network& network, const std::string& name, const std::string& patch) {
  nlohmann::ordered_json all =
      nlohmann::ordered_json::parse(network.settings_patches.try_emplace(name, "{}").first->second);
  all.update(nlohmann::ordered_json::parse(patch));
  network.settings_patches[name] = all.dump();
}

}  // namespace burnish::model
