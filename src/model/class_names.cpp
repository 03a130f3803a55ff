#include "model/class_names.h"

#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "core/json_limits.h"

namespace burnish::model {
namespace {

// Ultralytics' key. Its value is a Python dict's text, such as {0: 'cat', 1: "cat's toy"}.
constexpr const char* kDictKey = "names";

std::string as_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<std::string> names_in_dict(std::string_view text) {
  std::vector<std::string> names;
  for (size_t at = 0;;) {
    const std::string key = fmt::format("{}{}: ", names.empty() ? "{" : ", ", names.size());
    if (!text.substr(at).starts_with(key)) return text.substr(at) == "}" ? names : std::vector<std::string>();
    at += key.size();
    if (at >= text.size() || (text[at] != '\'' && text[at] != '"')) return {};
    std::string& name = names.emplace_back();
    for (const char quote = text[at++]; at < text.size() && text[at] != quote; ++at)
      name += text[at] == '\\' && at + 1 < text.size() ? text[++at] : text[at];
    at = std::min(at + 1, text.size());
  }
}

}  // namespace

std::vector<std::string> names_in_list(const std::string& text) {
  if (json_excess(text)) return {};
  const auto list = nlohmann::json::parse(text, nullptr, false);
  if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_string)) return {};
  return list.get<std::vector<std::string>>();
}

std::vector<std::string> class_names(const Network& network) {
  const importer::Metadata& metadata = network.metadata;
  if (const auto list = metadata.find(kClassNamesKey); list != metadata.end()) return names_in_list(list->second);
  if (const auto dict = metadata.find(kDictKey); dict != metadata.end()) return names_in_dict(dict->second);
  return network.file().classes();
}

void name_classes(Network& network, const std::vector<std::string>& names) {
  if (names != class_names(network)) network.metadata[kClassNamesKey] = as_json(names);
}

void replace_classes(Network& network, const std::vector<std::string>& names, int64_t count) {
  importer::Metadata& metadata = network.metadata;
  for (const char* key :
       {kClassNamesKey, "id2label", "label2id", "labels", "classes", "class_labels", "num_classes", "num_labels"})
    metadata.erase(key);
  if (!names.empty()) metadata[kClassNamesKey] = as_json(names);
  if (!metadata.contains(kDictKey)) return;
  std::string dict;
  for (int64_t i = 0; i < count; ++i)
    dict += fmt::format("{}{}: {}", i == 0 ? "" : ", ", i, as_json(names.empty() ? std::to_string(i) : names[i]));
  metadata[kDictKey] = "{" + dict + "}";
}

}  // namespace burnish::model
