#pragma once

#include "data/text_feed.h"
#include "onnx/model_file.h"

// The inputs of text models, which are told by their names.
namespace burnish::train {

enum class TokenRole { None, Ids, Mask, Types, Positions, Cache, CacheSwitch };

/// The input that takes token ids: the one with a usual name, else the only matrix of integers that has no other role.
/// Null if there is none.
const importer::Port* token_port(const importer::ModelFile& file);

/// What an input is for, in a model that has a `token_port`.
TokenRole role_of(const importer::Port& port, const importer::ModelFile& file);

/// True if the model takes token ids, and the data gives text in their place.
bool needs_tokenizing(const importer::ModelFile& file, const data::Table& table);

/// True if the data has no array for this input, and one can be made from the tokens.
bool is_made_from_tokens(const importer::Port& port, const importer::ModelFile& file, const data::Table& table);

/// Makes one input from a batch's tokens.
class TokenInput {
 public:
  TokenInput(importer::Port port, TokenRole role, int64_t first_position);

  /// In memory that the next call reuses.
  Array make(const data::Tokens& tokens);

 private:
  Array filled(Shape shape, int64_t value);
  Array mask_for(const data::Tokens& tokens);
  Array positions_for(const data::Tokens& tokens);
  Shape empty_cache(int64_t rows) const;

  importer::Port port_;
  TokenRole role_;
  int64_t first_position_;
  data::Room made_, converted_;
};

}  // namespace burnish::train
