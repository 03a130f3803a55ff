#include "train/input_batch.h"

#include <algorithm>

namespace burnish::train {

void InputBatch::fill(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  arrays.resize(feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (auto* feed = std::get_if<data::Feed>(&feeds[i].source)) arrays[i] = feed->gather(rows);
    if (auto* images = std::get_if<data::ImageFeed>(&feeds[i].source)) arrays[i] = images->gather(rows, augmentation);
  }
  if (text) tokens = text->gather(rows);
  if (ids_input) take_tokens_from_arrays(given_mask ? given_mask->gather(rows) : Array());
  make_token_inputs();
}

void InputBatch::fill_whole() {
  arrays.resize(feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (const auto* feed = std::get_if<data::Feed>(&feeds[i].source)) arrays[i] = feed->whole();
  }
  if (ids_input) take_tokens_from_arrays(given_mask ? given_mask->whole() : Array());
  make_token_inputs();
}

void InputBatch::take_tokens_from_arrays(const Array& mask) {
  tokens.ids = ids_room.convert(arrays[*ids_input], DType::Int64);
  tokens.real = mask ? mask : real_room.take({DType::Float32, tokens.ids.shape()});
  if (!mask) std::fill_n(tokens.real.data<float>(), tokens.real.size(), 1.0F);
}

void InputBatch::make_token_inputs() {
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (auto* input = std::get_if<TokenInput>(&feeds[i].source)) arrays[i] = input->make(tokens);
  }
}

bool InputBatch::decodes() const {
  return text || std::ranges::any_of(feeds, [](const InputFeed& feed) { return feed.origin.picture != nullptr; });
}

bool InputBatch::streams() const {
  return decodes() || std::ranges::any_of(feeds, [](const InputFeed& feed) { return feed.origin.streams(); });
}

}  // namespace burnish::train
