#include "train/token_inputs.h"

#include <algorithm>
#include <array>

#include "core/errors.h"

namespace burnish::train {
namespace {

using importer::Port;

constexpr auto kRoles = std::to_array<std::pair<std::string_view, TokenRole>>({
    {"input_ids", TokenRole::Ids},
    {"input_word_ids", TokenRole::Ids},
    {"attention_mask", TokenRole::Mask},
    {"input_mask", TokenRole::Mask},
    {"mask", TokenRole::Mask},
    {"token_type_ids", TokenRole::Types},
    {"input_type_ids", TokenRole::Types},
    {"segment_ids", TokenRole::Types},
    {"position_ids", TokenRole::Positions},
    {"cache_position", TokenRole::Positions},
    {"use_cache_branch", TokenRole::CacheSwitch},
});

TokenRole role_by_name(const Port& port) {
  const std::string_view name = std::string_view(port.name).substr(0, port.name.find(':'));  // TensorFlow adds :0
  if (name.starts_with("past") && port.shape && port.shape->size() > 2) return TokenRole::Cache;
  const auto* found = std::ranges::find(kRoles, name, [](const auto& entry) { return entry.first; });
  return found == kRoles.end() ? TokenRole::None : found->second;
}

}  // namespace

const Port* token_port(const importer::ModelFile& file) {
  std::vector<const Port*> others;
  for (const Port& port : file.inputs()) {
    const TokenRole role = role_by_name(port);
    const bool is_matrix = !port.shape || port.shape->size() == 2;
    if (role == TokenRole::Ids && is_matrix) return &port;
    if (role == TokenRole::None && is_matrix && is_integer(port.dtype)) others.push_back(&port);
  }
  return others.size() == 1 ? others[0] : nullptr;
}

TokenRole role_of(const Port& port, const importer::ModelFile& file) {
  if (&port == token_port(file)) return TokenRole::Ids;
  const TokenRole role = role_by_name(port);
  return role == TokenRole::Ids ? TokenRole::None : role;
}

bool needs_tokenizing(const importer::ModelFile& file, const data::Table& table) {
  const Port* ids = token_port(file);
  if (ids == nullptr) return false;
  if (!table.options.text_columns.empty()) return true;
  const data::Column* given = table.find(ids->name);
  if (given != nullptr && !given->has_text && !given->is_corpus) return false;
  // A table of whole numbers with words for labels is no text, unless something says that the model reads text.
  const auto is_text = [](const data::Column& column) { return column.has_text || column.is_corpus; };
  return (table.tokenizer || role_by_name(*ids) == TokenRole::Ids) && std::ranges::any_of(table.columns, is_text);
}

bool is_made_from_tokens(const Port& port, const importer::ModelFile& file, const data::Table& table) {
  const Port* ids = token_port(file);
  const TokenRole role = role_of(port, file);
  if (ids == nullptr || role == TokenRole::None) return false;
  if (needs_tokenizing(file, table)) return true;
  return role != TokenRole::Ids && role_by_name(*ids) == TokenRole::Ids && table.find(port.name) == nullptr;
}

TokenInput::TokenInput(Port port, TokenRole role, int64_t first_position)
    : port_(std::move(port)), role_(role), first_position_(first_position) {
  if (role_ == TokenRole::Cache && element_count(empty_cache(1)) != 0) {
    reject("the cache '{}' has a fixed length, so it cannot be left empty; give an array of that name", port_.name);
  }
}

Array TokenInput::filled(Shape shape, int64_t value) {
  const Array& array = made_.take({DType::Int64, std::move(shape)});
  std::fill_n(array.data<int64_t>(), array.size(), value);
  return array;
}

// An empty text attends to its first place, because a softmax over nothing is not a number.
Array TokenInput::mask_for(const data::Tokens& tokens) {
  const Array& mask = made_.take(tokens.real.type());
  mask.assign(tokens.real);
  const int64_t length = mask.shape()[1];
  for (float* row = mask.data<float>(); row < mask.data<float>() + mask.size(); row += length) {
    if (std::count(row, row + length, 0.0F) == length) row[0] = 1;
  }
  return mask;
}

// They count from a row's first real token, as arrays may come padded on the left.
Array TokenInput::positions_for(const data::Tokens& tokens) {
  const int64_t length = tokens.ids.shape()[1];
  const bool is_shared = port_.shape && port_.shape->size() == 1;
  const Array positions = filled(is_shared ? Shape{length} : tokens.ids.shape(), first_position_);
  for (int64_t first = 0; first < positions.size(); first += length) {
    const float* real = tokens.real.data<float>() + first;
    const int64_t start = is_shared ? 0 : std::find(real, real + length, 1.0F) - real;
    for (int64_t i = start; i < length; ++i) positions.data<int64_t>()[first + i] += i - start;
  }
  return positions;
}

// Older exports stack keys and values on a first axis of 2, before the batch.
Shape TokenInput::empty_cache(int64_t rows) const {
  Shape shape = *port_.shape;
  shape[shape.size() == 5 && shape[0] == 2 ? 1 : 0] = rows;
  for (int64_t& length : shape) length = std::max<int64_t>(length, 0);
  return shape;
}

Array TokenInput::make(const data::Tokens& tokens) {
  const auto as_declared = [&](const Array& array) { return converted_.convert(array, port_.dtype); };
  switch (role_) {
    case TokenRole::Mask:
      return as_declared(mask_for(tokens));
    case TokenRole::Types:
      return as_declared(tokens.types ? tokens.types : filled(tokens.ids.shape(), 0));
    case TokenRole::Positions:
      return as_declared(positions_for(tokens));
    case TokenRole::Cache:
      return made_.take({port_.dtype, empty_cache(tokens.ids.shape()[0])});
    case TokenRole::CacheSwitch:
      return as_declared(filled(Shape(port_.shape ? port_.shape->size() : 1, 1), 0));
    default:
      return as_declared(tokens.ids);
  }
}

}  // namespace burnish::train
