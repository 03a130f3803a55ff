#pragma once

#include "feed/text_reading.h"
#include "feed/token_inputs.h"
#include "model/session.h"

namespace burnish::feed {

/// What to feed, and how.
struct Request {
  std::shared_ptr<const importer::ModelFile> file;
  std::string model_path;
  std::optional<double> pixel_factor;
  int64_t file_batch = 0;   // that the file fixes, or zero
  int64_t fixed_batch = 0;  // the same, unless the batch is widened
  int threads = 1;

  /// The table's columns that are never inputs.
  Columns targets;

  TextReader read_text = read_joined_texts;

  /// Finds out where padding is harmless, if the recipe does not say.
  std::function<Padding(const TokenInputs& inputs, const Sequence& example, Batch others)> choose_padding;

  /// The model, for a task whose targets come from it. Set only while the task loads.
  const model::Session* session = nullptr;

  Notes notes;

  static Request of(const model::Network& network);

  /// Where the model's own files are looked for.
  const std::string& model_path_for(const data::Table& table) const {
    return table.options.model.empty() ? model_path : table.options.model;
  }
};

/// True if the model takes token ids, and the data gives text in their place.
bool reads_text(const Request& request, const data::Table& table, const InputRecipe& recipe);

struct LoadedInputs {
  Loader loader;

  /// For a model that is fed sequences, which may be those of texts.
  std::optional<Sequences> sequences;

  /// Absent unless the batches have tokens.
  std::optional<TokenInputs> token_inputs;
};

/// Matches a table's columns to a model's inputs, and fills in what the recipe leaves open. The loader has no targets
/// yet.
LoadedInputs load_inputs(const data::Table& table, const Request& request, InputRecipe& recipe);

}  // namespace burnish::feed
