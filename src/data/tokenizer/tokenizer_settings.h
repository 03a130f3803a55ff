#pragma once

#include <optional>

#include "data/settings.h"

namespace burnish::data {

/// All that a tokenizer takes from other files than tokenizer.json. Tuned models store it, in place of those files.
struct TokenizerSettings {
  int64_t padding_id = 0;
  bool pads_left = false;
  bool truncates_left = false;  // it is the start of a long text that is cut off

  /// The length that the model's authors cut texts to.
  int64_t usual_length = 512;

  /// The most tokens that the model has positions for, where that is known.
  std::optional<int64_t> positions;

  /// The position of a row's first token. RoBERTa's is not zero.
  int64_t first_position = 0;

  /// Texts are lower-cased before anything else, as sentence-transformers can be told to do.
  bool lowercases_text = false;

  /// Where these are set, they replace the options of a BertNormalizer, and the last that of a ByteLevel pre-tokenizer.
  std::optional<bool> lowercases, strips_accents, splits_ideographs, adds_prefix_space;

  /// The tokens that end an answer. The first is the tokenizer's own, if it names one.
  std::vector<int32_t> end_ids;

  bool operator==(const TokenizerSettings&) const = default;
};

std::string to_json(const TokenizerSettings& settings);
TokenizerSettings tokenizer_settings_from(const Setting& stored);

/// From the files beside the model, or else beside the tokenizer. `file` is the whole of tokenizer.json.
TokenizerSettings read_tokenizer_settings(const Setting& file, const std::string& model_path);

/// The path of a file that belongs to the tokenizer at `path`: beside the model, or else beside it. Empty if there is
/// none.
std::string tokenizer_file(const std::string& path, const std::string& model_path, const std::string& name);

/// That file's contents. Absent if there is none.
Setting tokenizer_file_settings(const std::string& path, const std::string& model_path, const std::string& name);

constexpr const char* kToolTemplateFile = "additional_chat_templates/tool_use.jinja";

/// ONNX Runtime GenAI's folders have this in the place of config.json.
constexpr const char* kGenAiFile = "genai_config.json";

/// The text of a special token such as "eos_token", from tokenizer_config.json or special_tokens_map.json.
std::optional<std::string> special_token(const Setting& config, const Setting& map, const std::string& key);

/// A file to copy into the folder of a tuned model.
struct CompanionFile {
  std::string path, name;  // the name may start with a folder
};

/// The tokenizer at `path`, its settings and its chat template. config.json is not among them, since training outdates
/// it.
std::vector<CompanionFile> tokenizer_files(const std::string& path, const std::string& model_path);

}  // namespace burnish::data
