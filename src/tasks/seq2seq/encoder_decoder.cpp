#include "tasks/seq2seq/encoder_decoder.h"

#include <algorithm>

#include "core/errors.h"
#include "feed/decoder_graph.h"
#include "graph/builder.h"
#include "tasks/losses/criteria.h"

namespace burnish::tasks {
namespace {

constexpr const char* kMaskInput = "encoder_attention_mask";

model::DecoderGraph decoder_of(const Job& job) {
  if (!has_decoder(job.network)) {
    reject(
        "{}: the task {} needs an encoder and its decoder; name a folder that holds encoder_model.onnx and "
        "decoder_model.onnx",
        job.network.file().name(), job.recipe.task);
  }
  model::DecoderGraph graph = feed::decoder_graph(job.network, 1);
  data::Setting config = data::settings_beside(job.network.path, "config.json");
  if (config["decoder"].is_object()) config = config["decoder"];
  for (const char* key : {"n_positions", "max_position_embeddings", "max_target_positions"}) {
    if (config[key]) graph.most_length = config[key].count();
  }
  if (graph.fixed_length > 0) graph.most_length = graph.fixed_length;
  return graph;
}

}  // namespace

data::Setting generation_setting(const model::Network& network, const std::string& key) {
  if (data::Setting own = data::settings_beside(network.path, "generation_config.json")[key]) return own;
  const data::Setting config = data::settings_beside(network.path, "config.json");
  return config[key] ? config[key] : config["decoder"][key];
}

data::TokenIds token_ids_in(const data::Setting& setting) {
  if (setting.is_number()) return {setting.count()};
  data::TokenIds ids;
  for (const data::Setting& id : setting.list()) ids.push_back(id.count());
  return ids;
}

EncoderDecoder::EncoderDecoder(Job& job)
    : graph_(decoder_of(job)),
      decoder_inputs_(job.network.graphs[1].file->inputs()),
      states_(job.network.file().prediction()),
      encoder_inputs_(job.network.file().inputs().size()),
      smoothing_(job.options.label_smoothing) {
  const TaskOptions& options = job.options;
  job.recipe.loss = "cross-entropy";
  if (options.wants_new_head() || options.own_loss || !options.loss_at.empty() || !options.class_weights.empty() ||
      options.balance_classes || (!options.loss.empty() && options.loss != job.recipe.loss))
    reject("a decoder keeps its vocabulary and its loss; leave out the options for classes and losses");
  match_inputs(job.network);
  feed::open_tokenizer(job.recipe.inputs.text, job.table, job.network.path);
  tokenizer_ = job.recipe.inputs.text->tokenizer;
  read_special_tokens(job.network);
}

void EncoderDecoder::match_inputs(const model::Network& network) {
  const Arrays made = graph_.inputs_for(1, 1);
  const std::vector<importer::Port>& given = network.file().inputs();
  const auto mask = std::ranges::find(given, "attention_mask", &importer::Port::name);
  for (size_t i = 0; i < made.size(); ++i) {
    const std::string& name = decoder_inputs_[i].name;
    if (name == kMaskInput && mask != given.end()) {
      mask_input_ = mask - given.begin();
    } else if (!made[i] && name != kStatesInput) {
      reject("{}: it takes '{}', which its encoder does not give; export both with Optimum",
             network.graphs[1].file->name(), name);
    }
  }
  if (std::ranges::count(decoder_inputs_, kStatesInput, &importer::Port::name) == 0)
    reject("{}: it takes no '{}'; export both with Optimum", network.graphs[1].file->name(), kStatesInput);
}

void EncoderDecoder::read_special_tokens(const model::Network& network) {
  const data::TokenIds start = token_ids_in(generation_setting(network, "decoder_start_token_id"));
  end_ids_ = token_ids_in(generation_setting(network, "eos_token_id"));
  if (end_ids_.empty()) end_ids_ = tokenizer_->settings().end_ids;
  if (start.empty() || end_ids_.empty()) {
    reject("{}: nothing gives its {}; put the export's config.json and generation_config.json in the folder",
           network.folder, start.empty() ? "decoder_start_token_id" : "eos_token_id");
  }
  start_id_ = start[0];
  prompt_ = token_ids_in(generation_setting(network, "forced_bos_token_id"));
  prompt_.insert(prompt_.begin(), start_id_);
}

data::TokenIds EncoderDecoder::framed(const data::TokenIds& text) const {
  data::TokenIds ids = tokenizer_->framing().frame({text}, INT32_MAX).ids;
  if (ids.empty() || std::ranges::count(end_ids_, ids.back()) == 0) ids.push_back(end_ids_[0]);
  const bool has_forced = prompt_.size() > 1 && ids[0] == prompt_[1];
  ids.insert(ids.begin(), prompt_.begin(), prompt_.end() - (has_forced ? 1 : 0));
  return ids;
}

// Padding comes last, where no real token sees it.
void EncoderDecoder::add_targets(feed::Loader& loader, const feed::Sequences& sequences) const {
  constexpr int64_t kLengthStep = 8;  // each length compiles a plan of its own
  const size_t position = loader.input_count++;
  loader.add_target("labels", [sequences, position, fixed = graph_.fixed_length, most = most_length(),
                               filler = start_id_](feed::Batch& batch) {
    int64_t longest = 1;
    for (const int64_t sample : batch.samples) longest = std::max(longest, sequences.length_of(sample) - 1);
    const int64_t width = fixed > 0 ? fixed : std::min(round_up(longest, kLengthStep), most);
    const Array tokens = batch.inputs[position] =
        batch.scratch.take({DType::Int64, {std::ssize(batch.samples), width}});
    Array labels = batch.scratch.take(tokens.type());
    std::fill_n(tokens.data<int64_t>(), tokens.size(), filler);
    std::fill_n(labels.data<int64_t>(), labels.size(), feed::kIgnoredLabel);
    for (size_t row = 0; row < batch.samples.size(); ++row) {
      const data::TokenIds ids = sequences.at(batch.samples[row]).ids;
      if (ids.empty()) continue;
      std::copy(ids.begin(), ids.end() - 1, tokens.data<int64_t>() + row * width);
      std::copy(ids.begin() + 1, ids.end(), labels.data<int64_t>() + row * width);
    }
    // Beside an encoder of sound or pictures, the decoder's padding costs too little to be worth more plans.
    if (!batch.padded.empty()) {
      const Array real = batch.scratch.take({DType::Float32, tokens.shape()});
      std::transform(labels.data<int64_t>(), labels.data<int64_t>() + labels.size(), real.data<float>(),
                     [](int64_t label) { return label != feed::kIgnoredLabel ? 1.0F : 0.0F; });
      batch.padded.push_back({position, real});
    }
    return labels;
  });
}

// A batch to answer has no tokens for the decoder. A few stand in, and the compiler drops what comes of them.
NamedValues EncoderDecoder::forward(model::Trace& model, const ir::Values& inputs) const {
  NamedValues context{{kStatesInput, model.tensors({states_}, ir::part(inputs, 0, encoder_inputs_))[0]}};
  if (mask_input_) context[kMaskInput] = inputs[*mask_input_];
  const int64_t rows = context[kStatesInput].dim(0);
  const ir::Value tokens = inputs.size() > encoder_inputs_
                               ? inputs.back()
                               : ir::full({DType::Int64, {rows, std::max<int64_t>(graph_.fixed_length, 2)}}, start_id_);
  ir::Values arguments;
  for (const Array& made : graph_.inputs_for(rows, tokens.dim(1))) {
    const importer::Port& port = decoder_inputs_[arguments.size()];
    arguments.push_back(ir::convert(arguments.size() == graph_.ids_input ? tokens
                                    : made                               ? ir::constant(made)
                                                                         : context.at(port.name),
                                    port.dtype));
  }
  NamedValues outputs = model.tracing.is_inference ? context : NamedValues();
  outputs["logits"] = model.tensors({graph_.logits}, arguments, graph_.graph)[0];
  return outputs;
}

LossTerm EncoderDecoder::loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const {
  const ir::Losses losses =
      ir::cross_entropy(at_least_float32(outputs.at("logits")), targets.at("labels"),
                        {.ignore_index = feed::kIgnoredLabel, .smoothing = purpose == Purpose::Train ? smoothing_ : 0});
  return {"cross-entropy", ir::sum(losses.each), losses.count, 1};
}

NamedValues EncoderDecoder::context_in(const NamedValues& outputs) {
  NamedValues context = outputs;
  context.erase("logits");
  return context;
}

void EncoderDecoder::for_each_decoder(const model::Session& session, const NamedArrays& context,
                                      const std::function<void(model::Decoder&, int64_t)>& use) const {
  constexpr int64_t kMostStates = 5'000'000;  // each layer keeps twice as many keys and values
  const Array& states = context.at(kStatesInput);
  const int64_t rows = states.shape()[0];
  const int64_t group =
      graph_.fixed_rows > 0 ? graph_.fixed_rows : std::max<int64_t>(kMostStates * rows / states.size(), 1);
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t count = std::min(group, rows - first);
    model::Context part;
    for (const auto& [name, array] : context) part[name] = array.rows(first, count);
    model::Decoder decoder(session, graph_, part);
    use(decoder, count);
  }
}

}  // namespace burnish::tasks
