#include "feed/decoder_graph.h"

#include "core/errors.h"
#include "feed/token_inputs.h"

namespace burnish::feed {

model::DecoderGraph decoder_graph(const model::Network& network, size_t graph, int64_t first_position) {
  const importer::ModelFile& file = *network.graphs[graph].file;
  file.require_supported();
  const importer::Port* ids = token_port(file);
  if (ids == nullptr) reject("{}: it takes no input_ids, so it has no next token to predict", file.name());
  TokenInputs tokens{.first_position = first_position, .padding = Padding::None};
  for (const importer::Port& port : file.inputs()) {
    if (const TokenRole role = role_of(port, file); role != TokenRole::None)
      tokens.add(&port - file.inputs().data(), port, role);
  }
  const auto inputs_for = [tokens, count = file.inputs().size()](int64_t rows, int64_t length) {
    Batch batch;
    batch.inputs.resize(count);
    tokens.collate(std::vector<Sequence>(rows, {data::TokenIds(length)}), batch);
    return batch.inputs;
  };
  return {.graph = graph,
          .logits = file.prediction(),
          .ids_input = static_cast<size_t>(ids - file.inputs().data()),
          .inputs_for = inputs_for,
          .fixed_rows = ids->shape ? std::max<int64_t>(ids->shape->front(), 0) : 0,
          .fixed_length = fixed_length(file)};
}

}  // namespace burnish::feed
