#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/text.h"
#include "graph/builder.h"
#include "tasks/seq2seq/target_texts.h"

// An encoder reads a text, and its decoder writes another.
namespace burnish::tasks {
namespace {

std::string recognise_seq2seq(Job& job) {
  const bool fits = has_decoder(job.network) && feed::token_port(job.network.file()) != nullptr;
  return fits && !job.options.wants_new_head() ? "the model is an encoder of text with its decoder" : "";
}

// The one that is named, or has a usual name, or else the second of two. Null if the table has only sources.
const data::Column* target_text_in(const data::Table& table, const feed::Columns& named) {
  if (named.size() > 1) reject("{}: a decoder writes one text for each row; name one target", table.source);
  if (!named.empty()) return named[0];
  const std::vector<std::string>& sources = table.options.text_columns;
  const auto is_source = [&](const data::Column* column) { return std::ranges::count(sources, column->name) > 0; };
  const data::Column* usual = table.find_any({"target", "completion", "output", "answer", "summary"});
  if (usual != nullptr && !is_source(usual) && table.columns.size() > 1) return usual;
  data::Table unchosen = table;
  unchosen.options.text_columns.clear();
  feed::Columns texts = feed::all_text_columns(unchosen, {});
  std::erase_if(texts, is_source);
  return texts.size() == (sources.empty() ? 2 : 1) ? table.find(texts.back()->name) : nullptr;
}

class Seq2Seq final : public Task {
 public:
  explicit Seq2Seq(Job& job) : Task(job.recipe.outputs), model_(job), max_tokens_(job.options.max_tokens) {
    const std::string family = generation_setting(job.network, "model_type").text_or("");
    if (family == "mbart" || family == "m2m_100" || family == "nllb-moe" || family == "plbart") {
      reject(
          "{}: a model of the type {} marks each text with its language, which burnish does not do; use one such as "
          "mT5",
          job.network.folder, family);
    }
    is_t5_ = family.ends_with("t5");
    job.recipe.inputs.padding = model_.masks_padding() ? feed::Padding::Right : feed::Padding::None;
    const data::Column* target =
        target_text_in(job.table, job.targets.are_named ? job.targets.columns : feed::Columns());
    job.targets = {target != nullptr ? feed::Columns{target} : feed::Columns()};
    if (target != nullptr && job.purpose != Purpose::Predict)
      note(job.options.notes, fmt::format("the decoder is to write the text in '{}'", target->name));
  }

  // T5's weights are about ten times as large as those of other models.
  TrainingDefaults training_defaults() const override {
    return {.learning_rate = is_t5_ ? std::optional(3e-4) : std::nullopt, .batch_size = 16};
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    const data::Column* target = target_text_in(table, request.targets);
    if (target == nullptr && purpose != Purpose::Predict) {
      reject(
          "{}: nothing says which text the model is to write; name the columns source and target, or give --target; "
          "it holds {}",
          table.source, table.contents());
    }
    request.targets = target != nullptr ? feed::Columns{target} : feed::Columns();
    if (const data::Column* source = table.find_any({"source"});
        source != nullptr && source != target && recipe.text->columns.empty())
      recipe.text->columns = {source->name};
    feed::Loader loader = feed::load_inputs(table, request, recipe).loader;
    if (purpose == Purpose::Predict) return loader;
    loader.require_row_each(*target);
    const auto frame = [&](int64_t, const data::TokenIds& text) { return model_.framed(text); };
    model_.add_targets(loader, read_target_texts(*target, model_, frame, purpose, request));
    return loader;
  }

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    return model_.forward(model, inputs);
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    return {model_.loss(outputs, targets, purpose)};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose purpose) const override {
    if (purpose == Purpose::Predict) return EncoderDecoder::context_in(outputs);
    return {{"guesses", ir::argmax(outputs.at("logits"), -1)}};
  }

  // The tokens, and how many of them were guessed from those before.
  void tally(const Outcome& outcome, Tally& tally) const override {
    tally.sums.resize(2);
    const Array& labels = outcome.batch.targets[0];
    for (int64_t i = 0; i < labels.size(); ++i) {
      tally.sums[0] += labels.data<int64_t>()[i] != feed::kIgnoredLabel ? 1 : 0;
      tally.sums[1] += labels.data<int64_t>()[i] == outcome.results.at("guesses").data<int64_t>()[i] ? 1 : 0;
    }
  }

  void score(const Tally& tally, Score& score) const override {
    score.metrics = {{"perplexity", std::exp(score.loss)}, {"accuracy", tally.sums[1] / tally.sums[0]}};
    score.main_metric = "perplexity";
    score.lower_is_better = true;
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    std::vector<Answer::Fields> answers;
    model_.for_each_decoder(outcome.session, outcome.results, [&](model::Decoder& decoder, int64_t rows) {
      for (const data::TokenIds& ids : decoder.generate(std::vector(rows, model_.prompt()),
                                                        {.max_tokens = max_tokens_, .end_ids = model_.end_ids()})) {
        answers.push_back({{"text", {std::string(data::trimmed(model_.tokenizer().decode(ids)))}}});
        if (std::ssize(ids) == max_tokens_) answers.back().push_back({"truncated", {int64_t{1}}});
      }
    });
    return answers;
  }

 private:
  EncoderDecoder model_;
  int64_t max_tokens_;
  bool is_t5_ = false;
};

std::unique_ptr<Task> make_seq2seq(Job& job) {
  if (feed::token_port(job.network.file()) == nullptr)
    reject("{}: it takes no input_ids, so it reads no text", job.network.file().name());
  return std::make_unique<Seq2Seq>(job);
}

}  // namespace

TaskKind seq2seq_task() { return {"seq2seq", recognise_seq2seq, make_seq2seq}; }

}  // namespace burnish::tasks
