#include "hub/repository.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <span>

#include "core/errors.h"

namespace burnish::hub {
namespace {

using Names = std::vector<std::string>;

constexpr std::array kSettingsFiles{"added_tokens.json",
                                    "chat_template.jinja",
                                    "chat_template.json",
                                    "config.json",
                                    "config_sentence_transformers.json",
                                    "genai_config.json",
                                    "generation_config.json",
                                    "modules.json",
                                    "normalizer.json",
                                    "preprocessor_config.json",
                                    "processor_config.json",
                                    "sentence_bert_config.json",
                                    "special_tokens_map.json",
                                    "tokenizer.json",
                                    "tokenizer_config.json",
                                    "vocab.json"};

bool is_word(std::string_view part) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return stays_inside(part) && std::ranges::all_of(part, is_allowed);
}

std::string folder_of(const std::string& file) { return std::filesystem::path(file).parent_path(); }

bool is_listed(const Names& listed, const std::string& file) { return std::ranges::count(listed, file) > 0; }

// The graphs that an exporter writes into a folder, without their quantised twins.
Names usual_graphs(const std::string& folder, const Names& listed) {
  const auto present = [&](std::initializer_list<const char*> names) {
    Names files;
    for (const char* name : names) {
      if (const std::string file = std::filesystem::path(folder) / name; is_listed(listed, file)) files.push_back(file);
    }
    return files;
  };
  if (Names one = present({"model.onnx"}); !one.empty()) return one;
  const Names merged = present({"decoder_model_merged.onnx"}), plain = present({"decoder_model.onnx"});
  if (present({"encoder_model.onnx"}).empty()) return merged.empty() ? plain : merged;
  if (plain.empty()) return present({"encoder_model.onnx", "decoder_model_merged.onnx"});
  return present({"encoder_model.onnx", "decoder_model.onnx", "decoder_with_past_model.onnx"});
}

Names graphs_for(const ModelName& name, const Names& listed) {
  if (name.file.ends_with(".onnx") && is_listed(listed, name.file)) return {name.file};
  for (const std::string& folder : name.file.empty() ? Names{"", "onnx"} : Names{name.file}) {
    if (Names graphs = usual_graphs(folder, listed); !graphs.empty()) return graphs;
  }
  Names all;
  std::ranges::copy_if(listed, std::back_inserter(all), [](const auto& file) { return file.ends_with(".onnx"); });
  if (all.empty()) {
    reject(
        "{}: the repository has no ONNX file; choose one that has, or export it: optimum-cli export onnx --model {} "
        "FOLDER",
        name.given, name.repository);
  }
  Names within = all;
  std::erase_if(within, [&](const auto& file) { return !name.file.empty() && !file.starts_with(name.file + "/"); });
  if (within.size() == 1) return within;
  constexpr size_t kMostListed = 12;
  const Names& choices = within.empty() ? all : within;
  reject("{}: {}; name one of {}{}, as in hf:{}/{}", name.given,
         within.empty() ? "the repository has no such ONNX file" : "it holds several ONNX files",
         fmt::join(std::span(choices).first(std::min(choices.size(), kMostListed)), ", "),
         choices.size() > kMostListed ? " and more" : "", name.repository, choices[0]);
}

// sentence-transformers keeps each module's settings in a folder such as 1_Pooling.
bool holds_settings(const std::string& file, const std::string& model_folder) {
  const std::string folder = folder_of(file);
  const bool is_module = !folder.empty() && std::isdigit(static_cast<unsigned char>(folder[0])) != 0 &&
                         folder.find('/') == std::string::npos;
  return (folder == model_folder || folder == folder_of(model_folder) || is_module) &&
         std::ranges::count(kSettingsFiles, std::filesystem::path(file).filename().string()) > 0;
}

}  // namespace

bool stays_inside(std::string_view path) {
  const auto leaves = [](const auto& part) {
    const std::string_view text(part.begin(), part.end());
    return text.empty() || text == "." || text == "..";
  };
  return !path.empty() && path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(std::views::split(path, '/'), leaves);
}

ModelName ModelName::parse(const std::string& name) {
  std::string_view rest = std::string_view(name).substr(name.find(':') + 1);
  while (rest.starts_with('/')) rest.remove_prefix(1);
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const auto next = [&] {
    const std::string part(rest.substr(0, rest.find('/')));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    return part;
  };
  const std::string owner = next();
  const std::string second = next();
  const size_t at = second.find('@');
  const std::string model = second.substr(0, at);
  const std::string revision = at == std::string::npos ? "main" : second.substr(at + 1);
  if (!is_word(owner) || !is_word(model) || !is_word(revision) || (!rest.empty() && !stays_inside(rest)))
    reject("{}: this names no model; write hf:OWNER/NAME, or hf:OWNER/NAME/FILE for one of its files", name);
  return {name, owner + "/" + model, revision, std::string(rest)};
}

Selection select_files(const ModelName& name, const Names& listed) {
  const Names graphs = graphs_for(name, listed);
  const std::string folder = folder_of(graphs[0]);
  Selection selection{graphs.size() == 1 ? graphs[0] : folder};
  for (const std::string& file : listed) {
    const auto is_side_file_of = [&](const std::string& graph) {
      return file.starts_with(graph + "_data") || file.starts_with(graph + ".data") ||
             file == std::filesystem::path(graph).replace_extension(".data");
    };
    if (holds_settings(file, folder) || std::ranges::any_of(graphs, is_side_file_of)) selection.files.push_back(file);
  }
  selection.files.insert(selection.files.end(), graphs.begin(), graphs.end());
  return selection;
}

}  // namespace burnish::hub
