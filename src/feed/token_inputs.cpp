#include "feed/token_inputs.h"

#include <algorithm>
#include <array>

#include "core/errors.h"

namespace burnish::feed {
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

Array filled(Scratch& scratch, Shape shape, int64_t value) {
  Array array = scratch.take({DType::Int64, std::move(shape)});
  std::fill_n(array.data<int64_t>(), array.size(), value);
  return array;
}

// An empty text attends to its first place, because a softmax over nothing is not a number.
Array mask_for(const Tokens& tokens, Scratch& scratch) {
  Array mask = scratch.take(tokens.real.type());
  mask.assign(tokens.real);
  const int64_t length = mask.shape()[1];
  for (float* row = mask.data<float>(); row < mask.data<float>() + mask.size(); row += length) {
    if (std::count(row, row + length, 0.0F) == length) row[0] = 1;
  }
  return mask;
}

// They count from a row's first real token, as rows may be padded on the left.
Array positions_for(const Port& port, const Tokens& tokens, int64_t first_position, Scratch& scratch) {
  const int64_t length = tokens.ids.shape()[1];
  const bool is_shared = port.shape && port.shape->size() == 1;
  Array positions = filled(scratch, is_shared ? Shape{length} : tokens.ids.shape(), first_position);
  for (int64_t first = 0; first < positions.size(); first += length) {
    const float* real = tokens.real.data<float>() + first;
    const int64_t start = is_shared ? 0 : std::find(real, real + length, 1.0F) - real;
    for (int64_t i = start; i < length; ++i) positions.data<int64_t>()[first + i] += i - start;
  }
  return positions;
}

// Older exports stack keys and values on a first axis of 2, before the batch.
Shape empty_cache(const Port& port, int64_t rows) {
  Shape shape = *port.shape;
  shape[shape.size() == 5 && shape[0] == 2 ? 1 : 0] = rows;
  for (int64_t& length : shape) length = std::max<int64_t>(length, 0);
  return shape;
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

bool names_token_ids(const importer::ModelFile& file) {
  return token_port(file) != nullptr && role_by_name(*token_port(file)) == TokenRole::Ids;
}

TokenRole role_of(const Port& port, const importer::ModelFile& file) {
  const Port* ids = token_port(file);
  if (&port == ids) return TokenRole::Ids;
  const TokenRole role = role_by_name(port);
  return ids == nullptr || role == TokenRole::Ids ? TokenRole::None : role;
}

bool has_attention_mask(const importer::ModelFile& file) {
  return std::ranges::any_of(file.inputs(), [&](const Port& port) { return role_of(port, file) == TokenRole::Mask; });
}

int64_t fixed_length(const importer::ModelFile& file) {
  const Port* ids = token_port(file);
  return ids != nullptr && ids->shape ? std::max<int64_t>(ids->shape->back(), 0) : 0;
}

void TokenInputs::add(size_t position, const Port& port, TokenRole role) {
  if (role == TokenRole::Cache && element_count(empty_cache(port, 1)) != 0)
    reject("the cache '{}' has a fixed length, so it cannot be left empty; give an array of that name", port.name);
  inputs.push_back({position, port, role});
}

void TokenInputs::collate(std::span<const Sequence> sequences, Batch& batch) const {
  constexpr int64_t kLengthStep = 8;  // each length compiles a plan of its own
  int64_t longest = 1;
  for (const Sequence& sequence : sequences) longest = std::max(longest, std::ssize(sequence.ids));
  const int64_t rounded = std::max(longest, std::min(round_up(longest, kLengthStep), most_length));
  const int64_t width = length > 0 ? length : padding == Padding::None ? longest : rounded;
  const Shape shape{std::ssize(sequences), width};
  const auto padded = [&](data::TokenIds Sequence::* part, int64_t filler) {
    Array array = filled(batch.scratch, shape, filler);
    for (int64_t row = 0; row < shape[0]; ++row) {
      const int64_t margin = padding == Padding::Left ? width - std::ssize(sequences[row].ids) : 0;
      std::ranges::copy(sequences[row].*part, array.data<int64_t>() + row * width + margin);
    }
    return array;
  };
  const bool has_labels =
      std::ranges::any_of(sequences, [](const Sequence& sequence) { return !sequence.labels.empty(); });
  batch.tokens = {padded(&Sequence::ids, padding_id), padded(&Sequence::types, 0),
                  batch.scratch.take({DType::Float32, shape}),
                  has_labels ? padded(&Sequence::labels, kIgnoredLabel) : Array()};
  for (int64_t i = 0; i < batch.tokens.real.size(); ++i) {
    const int64_t place = padding == Padding::Left ? width - 1 - i % width : i % width;
    batch.tokens.real.data<float>()[i] = place < std::ssize(sequences[i / width].ids) ? 1 : 0;
  }
  make(batch);
}

void TokenInputs::make(Batch& batch) const {
  const Tokens& tokens = batch.tokens;
  Scratch& scratch = batch.scratch;
  const auto array_for = [&](const Port& port, TokenRole role) {
    switch (role) {
      case TokenRole::Mask:
        return mask_for(tokens, scratch);
      case TokenRole::Types:
        return tokens.types ? tokens.types : filled(scratch, tokens.ids.shape(), 0);
      case TokenRole::Positions:
        return positions_for(port, tokens, first_position, scratch);
      case TokenRole::Cache:
        return scratch.take({port.dtype, empty_cache(port, tokens.ids.shape()[0])});
      case TokenRole::CacheSwitch:
        return filled(scratch, Shape(port.shape ? port.shape->size() : 1, 1), 0);
      default:
        return tokens.ids;
    }
  };
  for (const auto& [position, port, role] : inputs)
    batch.inputs[position] = scratch.convert(array_for(port, role), port.dtype);
}

}  // namespace burnish::feed
