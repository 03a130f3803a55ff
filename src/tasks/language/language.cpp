#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "tasks/job.h"
#include "tasks/language/documents.h"
#include "tasks/language/generation.h"
#include "tasks/losses/criteria.h"
#include "tasks/losses/meaning.h"

// Each token predicts the next.
namespace burnish::tasks {
namespace {

// A score at each position for each row of a table that is looked up.
bool scores_vocabulary(Job& job) {
  if (feed::token_port(job.network.file()) == nullptr || job.output().rank() != 3) return false;
  const int64_t words = job.output().dim(2);
  const std::string& name = job.recipe.outputs[0];
  if (name.find("hidden") != std::string::npos || name.find("embed") != std::string::npos) return false;
  int64_t most_rows = 0;
  for (const model::Parameter& parameter : job.network.parameters) {
    if (parameter.info.is_table && parameter.info.type.rank() == 2 && parameter.info.type.shape[0] == words)
      return true;
    if (parameter.info.is_table) most_rows = std::max(most_rows, parameter.info.type.shape[0]);
  }
  const data::Setting vocabulary = job.config()["vocab_size"];
  return vocabulary.is_number() ? vocabulary.number() == static_cast<double>(words)
                                : most_rows == 0 && name == "logits";
}

enum class Labels : uint8_t { None, Tokens, NextTokens, Other };

// Hugging Face's data sets give a language model `labels`: its tokens again, with those to ignore marked.
Labels labels_beside_tokens(const data::Column* labels, const data::Column* ids) {
  constexpr int64_t kRowsCompared = 256;
  if (labels == nullptr || ids == nullptr || labels->as<data::Text>() != nullptr) return Labels::None;
  const auto row_of = [](const data::Column& column, int64_t row) {
    std::vector<double> values;
    if (const auto* lists = column.as<data::Ragged>()) {
      for (const std::string& item : lists->items(row)) values.push_back(std::atof(item.c_str()));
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

Labels labels_of(const Job& job) {
  return labels_beside_tokens(job.target(), job.table.find(feed::token_port(job.network.file())->name));
}

std::string recognise_language(Job& job) {
  if (job.options.wants_new_head() || job.options.own_loss || !scores_vocabulary(job)) return {};
  const Labels labels = labels_of(job);
  if (labels == Labels::Tokens || labels == Labels::NextTokens)
    return "the model scores every token of its vocabulary, and the labels are the tokens";
  const bool has_own_target = !job.targets.columns.empty() && job.targets.are_named && job.purpose != Purpose::Predict;
  return labels == Labels::Other || has_own_target ? "" : "the model scores every token of its vocabulary";
}

// A model that sees later tokens would learn to copy them.
void require_causal(Job& job) {
  const importer::ModelFile& file = job.network.file();
  const auto is_cache = [&](const importer::Port& port) { return feed::role_of(port, file) == feed::TokenRole::Cache; };
  const std::vector<data::Setting> classes = job.config()["architectures"].list();
  const std::string architecture = classes.empty() || !classes[0].is_text() ? "" : classes[0].text();
  if ((job.recorded && job.recorded->task == "language") || std::ranges::any_of(file.inputs(), is_cache) ||
      architecture.ends_with("CausalLM") || architecture.ends_with("LMHeadModel"))
    return;
  Arrays inputs = job.example(std::max<int64_t>(job.network.fixed_batch(), 1));
  const Array ids = inputs[feed::token_port(file) - file.inputs().data()];
  if (ids.rank() != 2 || ids.shape()[1] < 2) return;
  const model::Session session(job.network);
  const auto program = session.compile([&](model::Trace& model, const ir::Values& given) {
    model.tracing.is_inference = true;
    return ir::Values{ir::slice(ir::slice(output_of(model, job.recipe.outputs, given), 0, 0, 1), 1, 0, 1)};
  });
  Arrays before, after;
  session.run(program, inputs, before);
  ids.set(1, int64_t{ids.get<int64_t>(1) == 0 ? 1 : 0});
  session.run(program, inputs, after);
  const bool is_quantised =
      std::ranges::count(file.operators(), "DynamicQuantizeLinear", &importer::OperatorCount::name) > 0;
  double change = 0, size = 0;
  for (int64_t i = 0; i < before[0].size(); ++i) {
    change += std::abs(before[0].get<double>(i) - after[0].get<double>(i));
    size += std::abs(before[0].get<double>(i));
  }
  if (change > (is_quantised ? 0.1 : 1e-4) * size) {
    reject(
        "{}: its scores for a token depend on later ones, as a masked language model's do, so it cannot learn to "
        "predict the next; give it labels, and --task classify",
        file.name());
  }
}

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

class Language final : public Task {
 public:
  explicit Language(Job& job)
      : Task(job.recipe.outputs),
        outputs_(job.recipe.outputs),
        meaning_(meaning_of(job.output())),
        words_(job.output().dim(2)),
        smoothing_(job.options.label_smoothing),
        max_tokens_(job.options.max_tokens) {
    job.recipe.loss = criterion_for("language", job.options.loss.empty() ? "next-token" : job.options.loss).name;
    if (!(smoothing_ >= 0 && smoothing_ <= 1)) reject("label smoothing must be from 0 to 1, not {}", smoothing_);
    if (!job.options.class_weights.empty() || job.options.balance_classes)
      reject("class weights are for cross-entropy and nll, not for next-token; leave them out");
    if (job.purpose != Purpose::Predict)
      note(job.options.notes, "each token predicts the next, and padding is ignored");
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    const data::Column* ids = table.find(feed::token_port(*request.file)->name);
    const data::Column* labels = request.targets.empty() ? table.find("labels") : request.targets[0];
    const Labels kind = labels_beside_tokens(labels, ids);
    if (kind == Labels::None && !request.targets.empty() && purpose != Purpose::Predict)
      reject("{}: it is {}, but a language model needs a label for each token; leave it out", labels->place,
             labels->contents());
    request.targets = kind == Labels::None ? feed::Columns() : feed::Columns{labels};
    request.read_text = purpose == Purpose::Predict ? read_prompts : read_documents;
    recipe.padding = feed::Padding::Right;  // which no earlier token sees
    feed::LoadedInputs loaded = feed::load_inputs(table, request, recipe);
    if (!loaded.token_inputs)
      reject("{}: a language model needs text or token ids; it holds {}", table.source, table.contents());
    if (purpose == Purpose::Predict) return with_generator(std::move(loaded), request, recipe);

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

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    const ir::Value logits = as_class_logits(at_least_float32(outputs.at("output")), meaning_);
    const ir::Losses losses = ir::cross_entropy(
        logits, targets.at("labels"),
        {.ignore_index = feed::kIgnoredLabel, .smoothing = purpose == Purpose::Train ? smoothing_ : 0});
    return {{"next-token", ir::sum(losses.each), losses.count}};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose purpose) const override {
    return purpose == Purpose::Predict ? NamedValues() : NamedValues{{"guesses", ir::argmax(outputs.at("output"), -1)}};
  }

  // How often each token is a label, and last how many guesses were right.
  void tally(const Outcome& outcome, Tally& tally) const override {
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

  void score(const Tally& tally, Score& score) const override {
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

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    const auto& [generator, tokenizer] = *std::static_pointer_cast<const Decoding>(outcome.loader.context);
    const feed::Tokens& tokens = outcome.batch.tokens;
    const int64_t length = tokens.ids.shape()[1];
    std::vector<Answer::Fields> answers;
    for (int64_t first = 0; first < tokens.ids.size(); first += length) {
      data::TokenIds ids;
      for (int64_t i = first; i < first + length; ++i) {
        if (tokens.real.data<float>()[i] != 0) ids.push_back(static_cast<int32_t>(tokens.ids.data<int64_t>()[i]));
      }
      // Decoded with its prompt, the answer keeps the space that parts it from that.
      const std::string prompt = tokenizer->decode(ids);
      const data::TokenIds answer = generator.generate(outcome.session, ids);
      ids.insert(ids.end(), answer.begin(), answer.end());
      const std::string whole = tokenizer->decode(ids);
      answers.push_back(
          {{"text", {whole.starts_with(prompt) ? whole.substr(prompt.size()) : tokenizer->decode(answer)}}});
    }
    return answers;
  }

 private:
  struct Decoding {
    Generator generator;
    std::shared_ptr<const data::Tokenizer> tokenizer;
  };

  feed::Loader with_generator(feed::LoadedInputs loaded, const feed::Request& request,
                              const feed::InputRecipe& recipe) const {
    if (!recipe.text || !recipe.text->tokenizer || loaded.token_inputs->inputs.size() != request.file->inputs().size())
      reject("{}: a language model goes on from text, and takes nothing else; give a column of prompts",
             loaded.loader.table.source);
    const data::TokenizerSettings& settings = recipe.text->settings;
    const Generator generator{.logits =
                                  [outputs = outputs_](model::Trace& model, const ir::Values& inputs) {
                                    model.tracing.is_inference = true;
                                    return ir::Values{output_of(model, outputs, inputs)};
                                  },
                              .key = "next token of " + outputs_[0],
                              .inputs = *loaded.token_inputs,
                              .rows = std::max<int64_t>(request.file_batch, 1),
                              .most_length = loaded.token_inputs->length > 0 ? loaded.token_inputs->length
                                                                             : settings.positions.value_or(INT32_MAX),
                              .max_tokens = max_tokens_,
                              .end_ids = settings.end_ids};
    loaded.loader.context = std::make_shared<const Decoding>(generator, recipe.text->tokenizer);
    return std::move(loaded.loader);
  }

  std::vector<std::string> outputs_;
  Meaning meaning_;
  int64_t words_;
  double smoothing_;
  int64_t max_tokens_;
};

std::unique_ptr<Task> make_language(Job& job) {
  const importer::ModelFile& file = job.network.file();
  if (job.options.wants_new_head() || job.options.own_loss)
    reject("a language model keeps its vocabulary and its loss; leave out --classes and --loss-model");
  if (feed::token_port(file) == nullptr)
    reject("{}: it takes no input_ids, so it has no next token to predict", file.name());
  const std::string& name = job.recipe.outputs[0];
  if (job.output().rank() != 3 || name.find("hidden") != std::string::npos) {
    reject("{}: its '{}' is {}, but a language model gives a score for each token of its vocabulary at each position",
           file.name(), name, job.output_shape());
  }
  if (labels_of(job) == Labels::None && job.options.target.empty() && !job.targets.columns.empty()) {
    if (job.targets.are_named)
      note(job.options.notes,
           fmt::format("{}: a language model needs no target, so it is left out", job.targets.columns[0]->place));
    job.targets = {};
  }
  require_causal(job);
  return std::make_unique<Language>(job);
}

}  // namespace

TaskKind language_task() { return {"language", recognise_language, make_language}; }

}  // namespace burnish::tasks
