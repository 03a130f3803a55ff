#pragma once

#include "feed/inputs.h"
#include "tasks/tag/tag_set.h"

// From a table's sentences to batches in which each word has one labelled token.
namespace burnish::tasks {

/// The column of words that are split already: lists, or texts under a name such as `tokens`. Null if there is none.
const data::Column* words_column(const data::Table& table);

/// The one with a usual name for tags. Null if there is none.
const data::Column* tags_column(const data::Table& table);

/// A row's list. In a cell of text it is written as Python does, or has spaces between its items.
std::vector<std::string> items_of(const data::Column& column, int64_t row);

struct Sentence {
  std::string text;
  std::vector<data::Stretch> words;  // in the text

  std::string_view between(int64_t first, int64_t end) const;
};

/// A loader's context. A sentence that is too long for the model takes several rows of a batch, one for each window.
struct Sentences {
  std::function<Sentence(int64_t sample)> at;
  std::vector<int64_t> first_windows{0};  // and then the number of all

  int64_t windows_of(int64_t sample) const { return first_windows[sample + 1] - first_windows[sample]; }
};

/// Its target, "labels", has each word's class at the word's first token, in just one window. With no `tags` that class
/// is zero.
feed::Loader load_sentences(const data::Table& table, const data::Column* tags, const TagSet& tag_set,
                            std::string_view advice, feed::Request request, feed::InputRecipe& recipe);

}  // namespace burnish::tasks
