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

/// How one column of a table becomes numbers.
struct Feature {
  enum class Encoding : uint8_t {
    Number,
    NumberAndFlag,  // the flag is 1 for a missing cell
    OneHot,
    DropFirst,  // one-hot, without the first category's flag
    Ordinal,    // the category's position
  };

  Encoding encoding = Encoding::Number;

  /// Stands for a missing number, or for the position of an unknown category. Flags are all zero for one.
  double fill = 0;

  /// An empty name is that of a missing cell.
  std::vector<std::string> categories;
};

/// What has been decided about a model's inputs. Loading data fills in what is still open, and follows the rest.
struct InputRecipe {
  /// For an input that is made of a table's columns: their names, in order.
  std::map<std::string, std::vector<std::string>> columns;

  /// For each of those columns. Absent where they must all be plain numbers.
  std::map<std::string, std::vector<Feature>> features;

  /// Not stored: true for the whole of the training data, which alone can say what the features are.
  bool learns_features = false;

  std::optional<data::Preparation> images;
  std::optional<data::AudioFeatures> audio;
  std::optional<TextRecipe> text;
  std::optional<Padding> padding;
  std::optional<int64_t> padding_id;
};

}  // namespace burnish::feed
