#include "feed/stored_tokens.h"

#include <algorithm>

#include "core/errors.h"
#include "data/settings.h"

namespace burnish::feed {
namespace {

std::optional<int64_t> count_in(const data::Setting& setting) {
  return setting.is_number() && setting.number() >= 0 && setting.number() < 1e9
             ? std::optional<int64_t>(setting.count())
             : std::nullopt;
}

// Padding is a run at either end of a row. Where it is also the end token, as in GPT-2, the first of a last run is
// real.
void mark_real_tokens(const Array& ids, std::optional<int64_t> padding_id, bool padding_ends_text, const Array& real) {
  std::fill_n(real.data<float>(), real.size(), 1.0F);
  const int64_t length = ids.shape()[1];
  for (int64_t first = 0; padding_id && first < ids.size(); first += length) {
    const int64_t* row = ids.data<int64_t>() + first;
    int64_t begin = 0, end = length;
    while (end > 0 && row[end - 1] == *padding_id) --end;
    while (begin < end && row[begin] == *padding_id) ++begin;
    if (padding_ends_text) end = std::min(end + 1, length);
    if (padding_ends_text && begin == 1) begin = 0;  // it begins texts too
    std::fill_n(real.data<float>() + first, begin, 0.0F);
    std::fill_n(real.data<float>() + first + end, length - end, 0.0F);
  }
}

}  // namespace

TokenLimits token_limits(const Request& request, const data::Table& table, InputRecipe& recipe) {
  if (recipe.text) return {recipe.text->settings.first_position, recipe.text->settings.positions.value_or(INT64_MAX)};
  const data::Setting config = data::settings_beside(request.model_path_for(table), "config.json");
  if (!recipe.padding_id) recipe.padding_id = count_in(config["pad_token_id"]);
  const std::string family = config["model_type"].is_text() ? config["model_type"].text() : "";
  const bool counts_from_padding = family.ends_with("roberta") || family == "camembert" || family == "mpnet";
  const int64_t first = counts_from_padding ? recipe.padding_id.value_or(1) + 1 : 0;
  const auto positions =
      count_in(config["max_position_embeddings"] ? config["max_position_embeddings"] : config["n_positions"]);
  return {first, positions ? *positions - first : INT64_MAX};
}

bool add_stored_tokens(Loader& loader, TokenInputs& made, const std::map<size_t, DenseFeed>& arrays,
                       const Request& request, InputRecipe& recipe) {
  const importer::ModelFile& file = *request.file;
  const data::Table& table = loader.table;
  const importer::Port* port = token_port(file);
  if (port == nullptr) return false;
  const size_t position = port - file.inputs().data();
  const auto ids = arrays.find(position);
  if (ids == arrays.end() || ids->second.type().rank() != 2) {
    if (!made.inputs.empty()) reject("{}: '{}' needs a row of tokens for each sample", table.source, port->name);
    return false;
  }
  const data::Column* given = table.find("attention_mask");
  for (const importer::Port& other : file.inputs()) {
    if (role_of(other, file) == TokenRole::Mask && table.find(other.name) != nullptr) given = table.find(other.name);
  }
  std::optional<DenseFeed> mask;
  if (const auto* numbers = given != nullptr ? given->as<data::Dense>() : nullptr;
      numbers != nullptr && numbers->type.shape == ids->second.type().shape)
    mask.emplace(*numbers, Type{DType::Float32, numbers->type.shape});

  bool padding_ends_text = false;
  if (names_token_ids(file)) {
    made.first_position = token_limits(request, table, recipe).first_position;
    padding_ends_text =
        recipe.text ? std::ranges::count(recipe.text->settings.end_ids, recipe.padding_id) > 0
                    : count_in(data::settings_beside(request.model_path_for(table), "config.json")["eos_token_id"]) ==
                          recipe.padding_id;
  }
  loader.collators.emplace_back([=, padding_id = recipe.padding_id](Batch& batch, const auto&) {
    batch.tokens = {.ids = batch.scratch.convert(batch.inputs[position], DType::Int64)};
    batch.tokens.real = mask ? mask->gather(batch.samples, batch.scratch)
                             : batch.scratch.take({DType::Float32, batch.tokens.ids.shape()});
    if (!mask) mark_real_tokens(batch.tokens.ids, padding_id, padding_ends_text, batch.tokens.real);
    made.make(batch);
  });
  return true;
}

}  // namespace burnish::feed
