#pragma once

#include "tasks/job.h"

namespace burnish::tasks {

/// What an embedder's texts begin with, as sentence-transformers' files say.
struct EmbedPrompts {
  std::string query, document, usual;

  /// From the recipe, or else config_sentence_transformers.json beside the model. It records itself in the job's
  /// recipe.
  static EmbedPrompts of(Job& job);

  /// One for each column of text. With `is_retrieval`, the first of several holds queries and the rest documents.
  /// Otherwise only a column's name says that it holds either.
  std::vector<std::string> for_columns(const std::vector<data::Column>& columns, bool is_retrieval) const;
};

}  // namespace burnish::tasks
