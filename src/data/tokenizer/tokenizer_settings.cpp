#include "data/tokenizer/tokenizer_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "data/settings_record.h"
#include "data/text.h"

namespace burnish::data {
namespace {

constexpr int64_t kSettingsVersion = 1;

void list_fields(TokenizerSettings& fields, SettingsRecord& record) {
  record.field("padding_id", fields.padding_id, 0, INT32_MAX);
  record.field("pads_left", fields.pads_left);
  record.field("truncates_left", fields.truncates_left);
  record.field("usual_length", fields.usual_length, 0, INT32_MAX);
  record.field("positions", fields.positions);
  record.field("first_position", fields.first_position, 0, INT32_MAX);
  record.field("lowercases_text", fields.lowercases_text);
  record.field("lowercases", fields.lowercases);
  record.field("strips_accents", fields.strips_accents);
  record.field("splits_ideographs", fields.splits_ideographs);
  record.field("adds_prefix_space", fields.adds_prefix_space);
  record.field("end_ids", fields.end_ids);
}

// Files that set no limit say -1, or 1e30.
std::optional<int64_t> first_count(std::initializer_list<Setting> settings) {
  for (const Setting& setting : settings) {
    if (setting.is_number() && setting.number() >= 0 && setting.number() < 1e9) return setting.count();
  }
  return std::nullopt;
}

std::optional<bool> flag_in(const Setting& setting) {
  return setting ? std::optional(setting.flag_or(false)) : std::nullopt;
}

bool is_left(const Setting& preferred, const Setting& other) {
  const Setting& side = preferred ? preferred : other;
  const std::string name = side.text_or("right");
  if (!same_word(name, "left") && !same_word(name, "right")) side.refuse("must be left or right; correct the file");
  return same_word(name, "left");
}

// The files that a tokenizer's settings are in. Each may be absent.
struct SettingsFiles {
  Setting file, tokenizer, special_tokens, model, generation, sentences;

  std::optional<int64_t> added_id(const std::string& content) const {
    for (const Setting& token : file["added_tokens"].list()) {
      if (token["content"].text() == content) return first_count({file["model"]["vocab"][content], token["id"]});
    }
    return std::nullopt;
  }

  std::optional<int64_t> special_id(const std::string& key) const {
    const auto content = special_token(tokenizer, special_tokens, key);
    if (!content) return std::nullopt;
    const auto added = added_id(*content);
    return added ? added : first_count({file["model"]["vocab"][*content]});
  }

  int64_t padding_id() const {
    if (const auto stated = first_count({model["pad_token_id"], file["padding"]["pad_id"]})) return *stated;
    if (const auto named = special_id("pad_token")) return *named;
    for (const char* usual : {"[PAD]", "<pad>", "<|endoftext|>"}) {
      if (const auto id = added_id(usual)) return *id;
    }
    return 0;
  }

  // The files often disagree, and a model may end with any of them.
  std::vector<int32_t> end_ids() const {
    std::vector<int32_t> ids;
    const auto add = [&](std::optional<int64_t> id) {
      if (id && std::ranges::count(ids, *id) == 0) ids.push_back(static_cast<int32_t>(*id));
    };
    add(special_id("eos_token"));
    for (const Setting& stated : {generation["eos_token_id"], model["eos_token_id"]}) {
      for (const Setting& id : stated.is_list() ? stated.list() : std::vector{stated}) add(first_count({id}));
    }
    return ids;
  }
};

// Transformers would add such a token, and so give other ids than tokenizer.json alone does.
void require_added_tokens(const SettingsFiles& files) {
  const Setting listed = files.tokenizer["added_tokens_decoder"];
  if (!listed) return;
  std::set<std::string> held;
  for (const Setting& token : files.file["added_tokens"].list()) held.insert(token["content"].text());
  listed.for_each_key([&](const std::string&, const Setting& token) {
    const std::string content = token["content"].text();
    if (held.contains(content) || files.file["model"]["vocab"][content]) return;
    token.refuse(
        fmt::format("adds the token {:?}, which {} lacks; load the tokenizer in Transformers and save it again",
                    content, files.file.file()));
  });
}

void read_lengths(const SettingsFiles& files, TokenizerSettings& settings) {
  const std::string family = files.model["model_type"].text_or("");
  if (family.ends_with("roberta") || family == "camembert" || family == "mpnet") {
    settings.first_position = settings.padding_id + 1;
  }
  // Models with rotary positions give the length they were trained for here too, and it serves as well.
  const auto positions =
      first_count({files.model["max_position_embeddings"], files.model["n_positions"], files.model["context_length"]});
  if (positions) settings.positions = std::max<int64_t>(*positions - settings.first_position, 0);
  const auto stated = first_count(
      {files.sentences["max_seq_length"], files.tokenizer["model_max_length"], files.file["truncation"]["max_length"]});
  const int64_t usual = stated.value_or(settings.positions.value_or(settings.usual_length));
  settings.usual_length = std::min(usual, settings.positions.value_or(usual));
}

}  // namespace

std::string to_json(const TokenizerSettings& settings) {
  TokenizerSettings fields = settings;
  SettingsRecord record(kSettingsVersion);
  list_fields(fields, record);
  return record.finish_writing();
}

TokenizerSettings tokenizer_settings_from(const Setting& stored) {
  TokenizerSettings settings;
  SettingsRecord record(stored, kSettingsVersion);
  list_fields(settings, record);
  record.finish_reading();
  return settings;
}

TokenizerSettings read_tokenizer_settings(const Setting& file, const std::string& model_path) {
  const auto beside = [&](const char* name) { return tokenizer_file_settings(file.file(), model_path, name); };
  const Setting model_settings = beside("config.json");
  const SettingsFiles files{file,
                            beside("tokenizer_config.json"),
                            beside("special_tokens_map.json"),
                            model_settings ? model_settings : beside(kGenAiFile)["model"],
                            beside("generation_config.json"),
                            beside("sentence_bert_config.json")};
  const Setting& config = files.tokenizer;
  if (config["split_special_tokens"].flag_or(false)) {
    config["split_special_tokens"].refuse(
        "is true, which is not supported; tokenize the texts first, and give input_ids");
  }
  require_added_tokens(files);
  TokenizerSettings settings{.padding_id = files.padding_id(),
                             .pads_left = is_left(config["padding_side"], file["padding"]["direction"]),
                             .truncates_left = is_left(config["truncation_side"], file["truncation"]["direction"]),
                             .lowercases_text = files.sentences["do_lower_case"].flag_or(false),
                             .lowercases = flag_in(config["do_lower_case"]),
                             .strips_accents = flag_in(config["strip_accents"]),
                             .splits_ideographs = flag_in(config["tokenize_chinese_chars"]),
                             .adds_prefix_space = flag_in(config["add_prefix_space"]),
                             .end_ids = files.end_ids()};
  read_lengths(files, settings);
  return settings;
}

std::string tokenizer_file(const std::string& path, const std::string& model_path, const std::string& name) {
  const std::string by_model = file_beside(model_path, name);
  return by_model.empty() ? file_beside(path, name) : by_model;
}

Setting tokenizer_file_settings(const std::string& path, const std::string& model_path, const std::string& name) {
  const std::string found = tokenizer_file(path, model_path, name);
  return found.empty() ? Setting() : Setting::read(found);
}

std::optional<std::string> special_token(const Setting& config, const Setting& map, const std::string& key) {
  const Setting token = config[key] ? config[key] : map[key];
  if (!token) return std::nullopt;
  return (token.is_object() ? token["content"] : token).text();
}

std::vector<CompanionFile> tokenizer_files(const std::string& path, const std::string& model_path) {
  std::vector<CompanionFile> files{{path, "tokenizer.json"}};
  for (const char* name :
       {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja",
        "chat_template.json", kToolTemplateFile, "generation_config.json", kGenAiFile, "sentence_bert_config.json"}) {
    const std::string found = tokenizer_file(path, model_path, name);
    if (!found.empty()) files.push_back({found, name});
  }
  return files;
}

}  // namespace burnish::data
