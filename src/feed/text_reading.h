#pragma once

#include "feed/input_recipe.h"
#include "feed/sequences.h"
#include "feed/text_columns.h"
#include "model/notes.h"

// From a table's texts to token sequences.
namespace burnish::feed {

struct TextSource {
  const data::Table& table;
  Columns targets;
  TextRecipe& recipe;
  int64_t fixed_length = 0;  // the model's; zero if it is free
  int threads = 1;
  Notes notes;

  const data::Tokenizer& tokenizer() const { return *recipe.tokenizer; }

  /// Settles the most tokens in a row: from the options, the recipe, the model or its files. `cap` limits only the
  /// last. Rejects a length that the model cannot take, or that leaves no room beside `added` special tokens.
  int64_t settle_length(int64_t added, int64_t cap = INT64_MAX) const;

  /// Records the columns that are read, and notes any other column of text, since it is left out.
  void use(const Columns& columns) const;

  /// One text for each line of a .txt file, or else the columns that `find` gives.
  std::vector<data::Column> text_columns(decltype(find_text_columns) find) const;
};

using TextReader = std::function<Sequences(const TextSource&)>;

/// One sequence for each row: a text, or two joined as a pair. Counts those that are cut.
Sequences read_joined_texts(const TextSource& source);

/// A sequence for each of a row's texts. `prompts_for` gives what each column's texts begin with.
Sequences read_texts_apart(
    const TextSource& source,
    const std::function<std::vector<std::string>(const std::vector<data::Column>&)>& prompts_for);

/// From lists of token ids, without any padding that a mask marks. `labels` may be null.
Sequences read_token_lists(const data::Table& table, const data::Column& ids, const data::Column* labels,
                           int64_t most_length);

/// The tokenizer.json for a model at `model_path`: MODEL.tokenizer.json, or else the one beside it. Empty if there is
/// none.
std::string tokenizer_beside(const std::string& model_path);

/// Reads the tokenizer that the options name, or else the model's. Rejects one that is not the recipe's.
void open_tokenizer(std::optional<TextRecipe>& recipe, const data::Table& table, const std::string& model_path);

}  // namespace burnish::feed
