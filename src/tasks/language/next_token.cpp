#include "tasks/language/next_token.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/text.h"
#include "feed/decoder_graph.h"
#include "graph/builder.h"
#include "tasks/language/documents.h"
#include "tasks/language/generation.h"
#include "tasks/losses/criteria.h"

namespace burnish::tasks {
namespace {

// Each position's label is the token after it, or kIgnoredLabel where that is padding or there is none.
Array next_tokens(const Array& tokens, const Array& real, bool is_shifted, feed::Scratch& scratch) {
  Array labels = scratch.take({DType::Int64, real.shape()});
  const int64_t length = real.shape().back();
  const float* is_real = real.data<float>();
  for (int64_t i = 0; i < labels.size(); ++i) {
    const bool has_next = is_real[i] != 0 && (is_shifted || ((i + 1) % length != 0 && is_real[i + 1] != 0));
    labels.data<int64_t>()[i] = has_next ? tokens.get<int64_t>(is_shifted ? i : i + 1) : feed::kIgnoredLabel;
  }
  return labels;
}

}  // namespace

// Hugging Face's data sets give a language model `labels`: its tokens again, with those to ignore marked.
Labels labels_beside_tokens(const data::Column* labels, const data::Column* ids) {
  constexpr int64_t kRowsCompared = 256;
  if (labels == nullptr || ids == nullptr || labels->as<data::Text>() != nullptr) return Labels::None;
  const auto row_of = [](const data::Column& column, int64_t row) {
    std::vector<double> values;
    if (const auto* lists = column.as<data::Ragged>()) {
      for (const std::string& item : lists->items(row)) values.push_back(data::parse_number(item).value_or(0));
      return values;
    }
    const data::Dense numbers = column.dense();
    const Array stored = Array::uninitialized({numbers.type.dtype, {numbers.type.size() / numbers.rows()}});
    numbers.read(row, 1, stored.data());
    return stored.to_vector<double>();
  };
  bool are_same = true, are_next = true;
  for (int64_t row = 0; row < std::min({kRowsCompared, ids->rows(), labels->rows()}); ++row) {
    const std::vector<double> tokens = row_of(*ids, row);
    const std::vector<double> given = row_of(*labels, row);
    if (given.size() != tokens.size()) return given.size() == 1 ? Labels::None : Labels::Other;
    for (size_t i = 0; i < given.size(); ++i) {
      are_same = are_same && (given[i] == feed::kIgnoredLabel || given[i] == tokens[i]);
      are_next = are_next && (given[i] == feed::kIgnoredLabel || i + 1 == given.size() || given[i] == tokens[i + 1]);
    }
  }
  return are_same ? Labels::Tokens : are_next ? Labels::NextTokens : Labels::Other;
}

NextToken::NextToken(Job& job, std::string_view loss)
    : Task(job.recipe.outputs),
      logits_(job.recipe.outputs[0]),
      meaning_(meaning_of(job.output())),
      words_(job.output().dim(2)),
      smoothing_(job.options.label_smoothing),
      max_tokens_(job.options.max_tokens),
      prompts_are_raw_(job.recorded_setting("language", kPromptsSetting) == "raw"),
      takes_pairs_(loss == "dpo") {
  job.recipe.loss = loss;
  if (!job.options.loss.empty() && criterion_for("language", job.options.loss).name != loss)
    reject("{}: its loss is {}, as only data with 'chosen' and 'rejected' trains by dpo; leave out --loss",
           job.table.source, loss);
  if (!job.options.class_weights.empty() || job.options.balance_classes)
    reject("class weights are for cross-entropy and nll, not for {}; leave them out", loss);
  if (job.purpose != Purpose::Predict && !takes_pairs_)
    note(job.options.notes, "each token predicts the next, and padding is ignored");
}

feed::Loader NextToken::load(const data::Table& table, Purpose purpose, feed::Request request,
                             feed::InputRecipe& recipe) const {
  const data::Column* ids = table.find(feed::token_port(*request.file)->name);
  const data::Column* labels = request.targets.empty() ? table.find("labels") : request.targets[0];
  const Labels kind = labels_beside_tokens(labels, ids);
  if (kind == Labels::None && !request.targets.empty() && purpose != Purpose::Predict)
    reject("{}: it is {}, but a language model needs a label for each token; leave it out", labels->place,
           labels->contents());
  request.targets = kind == Labels::None ? feed::Columns() : feed::Columns{labels};
  recipe.padding = feed::Padding::Right;  // which no earlier token sees
  if (purpose == Purpose::Predict) return load_prompts(table, std::move(request), recipe);
  if ((DialogueColumns::of(table).rejected != nullptr) != takes_pairs_)
    reject("{}: only some of the run's data has 'chosen' and 'rejected'; give all of it one form", table.source);
  request.read_text = std::bind(read_documents, std::placeholders::_1, request.model_path_for(table));
  feed::LoadedInputs loaded = feed::load_inputs(table, request, recipe);
  if (!loaded.token_inputs)
    reject("{}: a language model needs text or token ids; it holds {}", table.source, table.contents());

  std::optional<feed::DenseFeed> given;
  if (kind != Labels::None && !loaded.sequences) {
    const data::Dense numbers = labels->dense();
    loaded.loader.require_row_each(*labels);
    if (numbers.type.shape != ids->dense().type.shape)
      reject("{}: it is {}, but a language model needs a label for each token; leave it out", labels->place,
             labels->contents());
    given = feed::DenseFeed::checked(*labels, numbers, {DType::Int64, numbers.type.shape});
  }
  if (kind == Labels::NextTokens)
    note(request.notes, labels->place + ": the labels are the next tokens already, so they are not shifted");
  loaded.loader.add_target("labels", [given, is_shifted = kind == Labels::NextTokens](feed::Batch& batch) {
    const Array tokens = given                 ? given->gather(batch.samples, batch.scratch)
                         : batch.tokens.labels ? batch.tokens.labels
                                               : batch.tokens.ids;
    return next_tokens(tokens, batch.tokens.real, is_shifted, batch.scratch);
  });
  return std::move(loaded.loader);
}

feed::Loader NextToken::load_prompts(const data::Table& table, feed::Request request, feed::InputRecipe& recipe) const {
  const auto speaker = std::make_shared<Speaker>();
  speaker->model_path = request.model_path_for(table);
  request.read_text = [&](const feed::TextSource& source) {
    Prompts prompts = read_prompts(source, speaker->model_path, prompts_are_raw_);
    speaker->chat = std::move(prompts.chat);
    return prompts.sequences;
  };
  feed::LoadedInputs loaded = feed::load_inputs(table, request, recipe);
  if (!loaded.token_inputs || !recipe.text || !recipe.text->tokenizer ||
      loaded.token_inputs->inputs.size() != request.file->inputs().size())
    reject("{}: a language model goes on from text, and takes nothing else; give a column of prompts", table.source);
  const data::TokenizerSettings& settings = recipe.text->settings;
  speaker->tokenizer = recipe.text->tokenizer;
  speaker->graph = feed::decoder_graph(request.session->structure(), 0, settings.first_position);
  speaker->graph.logits = logits_;
  speaker->graph.most_length =
      speaker->graph.fixed_length > 0 ? speaker->graph.fixed_length : settings.positions.value_or(INT32_MAX);
  loaded.loader.context = speaker;
  return std::move(loaded.loader);
}

ir::Losses NextToken::token_losses(const ir::Value& output, const ir::Value& labels, double smoothing) const {
  return ir::cross_entropy(as_class_logits(at_least_float32(output), meaning_), labels,
                           {.ignore_index = feed::kIgnoredLabel, .smoothing = smoothing});
}

std::vector<LossTerm> NextToken::loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const {
  const ir::Losses losses = token_losses(outputs.at("output"), targets.at("labels"), smoothing_for(purpose));
  return {{"next-token", ir::sum(losses.each), losses.count}};
}

NamedValues NextToken::summarize(const NamedValues& outputs, const NamedValues&, Purpose purpose) const {
  return purpose == Purpose::Predict ? NamedValues() : NamedValues{{"guesses", ir::argmax(outputs.at("output"), -1)}};
}

// How often each token is a label, and last how many guesses were right.
void NextToken::tally(const Outcome& outcome, Tally& tally) const {
  tally.sums.resize(words_ + 1);
  const Array& labels = outcome.batch.targets[0];
  for (int64_t i = 0; i < labels.size(); ++i) {
    const int64_t label = labels.data<int64_t>()[i];
    if (label == feed::kIgnoredLabel) continue;
    if (label < 0 || label >= words_)
      reject("{}: it has the token {}, and the model scores only {}; correct the data", outcome.loader.table.source,
             label, words_);
    ++tally.sums[label];
    tally.sums.back() += outcome.results.at("guesses").data<int64_t>()[i] == label ? 1 : 0;
  }
}

void NextToken::score(const Tally& tally, Score& score) const {
  double tokens = 0, weighted_logs = 0, commonest = 0;
  for (const double count : std::span(tally.sums).first(words_)) {
    tokens += count;
    weighted_logs += count > 0 ? count * std::log(count) : 0;
    commonest = std::max(commonest, count);
  }
  score.metrics = {{"perplexity", std::exp(score.loss)}, {"accuracy", tally.sums.back() / tokens}};
  score.main_metric = "perplexity";
  score.lower_is_better = true;
  score.baseline_name = "each token's frequency";
  score.baseline = {{"perplexity", tokens / std::exp(weighted_logs / tokens)}, {"accuracy", commonest / tokens}};
}

std::vector<Answer::Fields> NextToken::decode(const Outcome& outcome) const {
  const feed::Tokens& tokens = outcome.batch.tokens;
  std::vector<data::TokenIds> prompts(tokens.ids.shape()[0]);
  for (int64_t i = 0; i < tokens.ids.size(); ++i) {
    if (tokens.real.data<float>()[i] != 0)
      prompts[i / tokens.ids.shape()[1]].push_back(static_cast<int32_t>(tokens.ids.data<int64_t>()[i]));
  }
  return std::static_pointer_cast<const Speaker>(outcome.loader.context)
      ->answer_all(outcome.session, prompts, max_tokens_);
}

}  // namespace burnish::tasks
