#include "tasks/embed/prompts.h"

#include <algorithm>

#include "data/text.h"

namespace burnish::tasks {
namespace {

EmbedPrompts prompts_in_files(const std::string& model_path) {
  const data::Setting config = data::settings_beside(model_path, "config_sentence_transformers.json");
  const data::Setting named = config["prompts"];
  const std::string usual = config["default_prompt_name"] ? named[config["default_prompt_name"].text()].text() : "";
  EmbedPrompts prompts{named["query"].text_or(usual), {}, usual};
  for (const char* name : {"document", "passage", "corpus"}) {
    if (prompts.document.empty()) prompts.document = named[name].text_or("");
  }
  if (prompts.document.empty() && !named["document"]) prompts.document = usual;
  const data::Setting pools_prompt = data::settings_beside(model_path, "1_Pooling/config.json")["include_prompt"];
  if (!pools_prompt.flag_or(true) && !(prompts.query + prompts.document + usual).empty())
    pools_prompt.refuse("is false, which is not supported; set it to true, and the prompt is pooled with the text");
  return prompts;
}

}  // namespace

EmbedPrompts EmbedPrompts::of(Job& job) {
  EmbedPrompts prompts =
      job.recorded && job.recorded->task == "embed"
          ? EmbedPrompts{job.recorded_setting("embed", "query_prompt"),
                         job.recorded_setting("embed", "document_prompt"), job.recorded_setting("embed", "prompt")}
          : prompts_in_files(job.model_path());
  for (const auto& [name, prompt] :
       {std::pair("query_prompt", prompts.query), std::pair("document_prompt", prompts.document),
        std::pair("prompt", prompts.usual)}) {
    if (!prompt.empty()) job.recipe.settings[name] = prompt;
  }
  return prompts;
}

std::vector<std::string> EmbedPrompts::for_columns(const std::vector<data::Column>& columns, bool is_retrieval) const {
  std::vector<std::string> prompts;
  for (const data::Column& column : columns) {
    const auto is_named = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::any_of(names, [&](std::string_view name) { return data::same_word(column.name, name); });
    };
    const bool by_place = is_retrieval && columns.size() > 1;
    prompts.push_back(is_named({"query", "question"})     ? query
                      : is_named({"document", "passage"}) ? document
                      : !by_place                         ? usual
                      : prompts.empty()                   ? query
                                                          : document);
  }
  return prompts;
}

}  // namespace burnish::tasks
