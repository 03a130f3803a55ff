#pragma once

#include <variant>

#include "data/image/image_feed.h"
#include "train/token_inputs.h"

namespace burnish::train {

using data::Augmentation;

/// Where one of a model's inputs comes from.
struct InputFeed {
  using Source = std::variant<data::Feed, data::ImageFeed, TokenInput>;

  InputFeed(const data::Feed& feed) : origin(feed.column()), source(feed) {}
  InputFeed(data::Column column, Source maker) : origin(std::move(column)), source(std::move(maker)) {}

  /// Its name, its place and its number of rows.
  const data::Column& column() const { return origin; }

  data::Column origin;
  Source source;
};

/// The inputs for some rows, and the means to make them. Two copies can be filled at once.
struct InputBatch {
  std::vector<InputFeed> feeds;

  // The tokens come from text, or else from the array for one of the inputs, or the model takes none.
  std::optional<data::TextFeed> text;
  std::optional<size_t> ids_input;
  std::optional<data::Feed> given_mask;  // as float32

  Arrays arrays;
  data::Tokens tokens;

  void fill(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation);

  /// All rows, in the arrays' own memory where nothing has to change. Only for data with no text or pictures.
  void fill_whole();

  /// True if it has text to tokenize or pictures to decode.
  bool decodes() const;

  /// False if filling is no more than copying from memory.
  bool streams() const;

  data::Room ids_room, real_room;

 private:
  void take_tokens_from_arrays(const Array& mask);
  void make_token_inputs();
};

}  // namespace burnish::train
