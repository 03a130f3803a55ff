#pragma once

#include "feed/input_recipe.h"
#include "feed/text_columns.h"
#include "model/notes.h"

// A table's columns as one row of numbers: with its gaps filled, and its categories encoded.
namespace burnish::feed {

/// True for id, user_id, PassengerId and the like.
bool is_identifier_name(std::string_view name);

/// How many numbers these give for each row.
int64_t width_of(std::span<const Feature> features);

struct Encodings {
  /// One for each column. Empty if no way of encoding them fits.
  std::vector<Feature> chosen;

  /// For a message then: the widths that were on offer, and the columns that look like no features.
  std::string advice;
};

/// Learns the columns' means and categories, and takes the first of the usual encodings whose width fits.
/// Rejects a word in a column that is mostly numbers.
Encodings choose_encodings(const Columns& columns, const DatasetOptions& options,
                           const std::function<bool(int64_t width)>& fits);

/// The matrix. It counts the gaps and the unknown categories, and rejects a word where a number is needed.
data::Dense encode(const Columns& columns, const std::vector<Feature>& features, DType dtype, const Notes& notes);

}  // namespace burnish::feed
