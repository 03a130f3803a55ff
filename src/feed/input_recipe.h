#pragma once

#include <map>
#include <optional>

#include "data/audio/features.h"
#include "data/image/preparation.h"
#include "data/tokenizer/tokenizer.h"

namespace burnish::feed {

/// Where a batch's shorter sequences are padded.
enum class Padding : uint8_t {
  Right,
  Left,
  None,  // padding changes the model's results, so a batch holds sequences of one length
};

struct TextRecipe {
  std::vector<std::string> columns;
  int64_t max_length = 0;  // zero until it is settled
  std::string tokenizer_checksum;
  data::TokenizerSettings settings;

  /// Not stored: it is read again from beside the model.
  std::shared_ptr<const data::Tokenizer> tokenizer;
};

/// What has been decided about a model's inputs. Loading data fills in what is still open, and follows the rest.
struct InputRecipe {
  /// For an input that is made of a table's columns: their names, in order.
  std::map<std::string, std::vector<std::string>> columns;

  std::optional<data::Preparation> images;
  std::optional<data::AudioFeatures> audio;
  std::optional<TextRecipe> text;
  std::optional<Padding> padding;
  std::optional<int64_t> padding_id;
};

}  // namespace burnish::feed
