#pragma once

#include "feed/input_recipe.h"
#include "feed/loader.h"
#include "feed/sequences.h"
#include "onnx/model_file.h"

// The inputs of text models, which are told by their names.
namespace burnish::feed {

enum class TokenRole : uint8_t { None, Ids, Mask, Types, Positions, Cache, CacheSwitch };

/// The input that takes token ids: the one with a usual name, else the only matrix of integers that has no other role.
/// Null if there is none.
const importer::Port* token_port(const importer::ModelFile& file);

/// True if an input has one of the usual names for token ids.
bool names_token_ids(const importer::ModelFile& file);

/// What an input is for. It is None for all of a model that has no `token_port`.
TokenRole role_of(const importer::Port& port, const importer::ModelFile& file);

bool has_attention_mask(const importer::ModelFile& file);

/// The number of tokens in a row, where the file fixes that; else zero.
int64_t fixed_length(const importer::ModelFile& file);

/// Makes a model's inputs from tokens.
struct TokenInputs {
  struct Input {
    size_t position;  // among the model's inputs
    importer::Port port;
    TokenRole role;
  };
  std::vector<Input> inputs;

  int64_t padding_id = 0;
  int64_t first_position = 0;
  Padding padding = Padding::Right;

  /// The length that the model fixes, or else zero.
  int64_t length = 0;

  /// Rounding a free length up never passes this.
  int64_t most_length = INT64_MAX;

  /// Rejects a cache that cannot be left empty.
  void add(size_t position, const importer::Port& port, TokenRole role);

  /// Pads the sequences into the batch's tokens, and makes the inputs from those.
  void collate(std::span<const Sequence> sequences, Batch& batch) const;

  /// Makes the inputs from the tokens that the batch has.
  void make(Batch& batch) const;
};

}  // namespace burnish::feed
