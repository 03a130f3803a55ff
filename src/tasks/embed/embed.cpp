#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/text.h"
#include "graph/builder.h"
#include "ops/softmax.h"
#include "tasks/embed/pooling.h"
#include "tasks/embed/prompts.h"
#include "tasks/embed/retrieval.h"
#include "tasks/losses/criteria.h"
#include "tasks/supervised/labels.h"

// A vector for each text, such that texts which belong together lie close. A row is a pair, a pair with negatives, a
// pair with a score, or a text with a label.
namespace burnish::tasks {
namespace {

constexpr const char* kPooledOutput = "sentence_embedding";

Array identities_of_texts(feed::Batch& batch) {
  const feed::Tokens& tokens = batch.tokens;
  const int64_t texts = tokens.ids.shape()[0], length = tokens.ids.shape()[1];
  Array identities =
      batch.scratch.take({DType::Float64, {std::ssize(batch.samples), texts / std::ssize(batch.samples)}});
  for (int64_t text = 0; text < texts; ++text) {
    std::vector<int64_t> ids;
    for (int64_t i = text * length; i < (text + 1) * length; ++i) {
      if (tokens.real.data<float>()[i] != 0) ids.push_back(tokens.ids.data<int64_t>()[i]);
    }
    identities.data<double>()[text] =
        identity_of({reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(int64_t)});
  }
  return identities;
}

// A column that is merely left over, such as an identifier, is a score only if it is named so, and never a label.
bool has_target(const Job& job) {
  return job.target() != nullptr &&
         (job.targets.are_named ||
          job.table.find_any({"score", "similarity", "similarity_score", "relevance"}) == job.target());
}

size_t text_count(const Job& job) {
  if (!job.reads_text || job.table.plain_text) return 1;
  return feed::all_text_columns(job.table, has_target(job) ? job.targets.columns : feed::Columns(),
                                job.recipe.inputs.text ? job.recipe.inputs.text->columns : std::vector<std::string>())
      .size();
}

std::string recognise_embed(Job& job) {
  const importer::ModelFile& file = job.network.file();
  if (job.options.wants_new_head() || job.options.own_loss || feed::token_port(file) == nullptr ||
      !(job.reads_text || feed::names_token_ids(file)))
    return {};
  const std::string& name = job.recipe.outputs[0];
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const bool has_no_target = !has_target(job);
  const int64_t rank = job.output().rank();
  const bool gives_features =
      has("hidden") || has("embed") || has("pooler") ||
      (!has("logits") && (rank == 3 || (rank == 2 && job.output().dim(1) > 1 && has_no_target && text_count(job) > 1)));
  if (!gives_features || rank > 3) return {};
  if (job.purpose == Purpose::Predict && (has_no_target || job.reads_text))
    return fmt::format("the model gives features, '{}'", name);
  if (text_count(job) < 2) return {};
  if (has_no_target) return "the model gives features, and each row has texts that belong together";
  const auto* scores = job.target() != nullptr ? job.target()->as<data::Dense>() : nullptr;
  const bool is_score = scores != nullptr && (is_float(scores->type.dtype) || !job.targets.are_named ||
                                              LabelSet::in(*job.target()).are_indices_below(2));
  return is_score && text_count(job) == 2 ? "the model gives features, and each pair of texts has a score" : "";
}

class Embed final : public Task {
 public:
  explicit Embed(Job& job) : Task(job.recipe.outputs), pooling_(Pooling::of(job)), prompts_(EmbedPrompts::of(job)) {
    const bool has_scores = job.target() != nullptr && text_count(job) == 2;
    job.recipe.loss = job.purpose == Purpose::Predict ? "" : has_scores ? "cosine" : "contrastive";
    if (!job.options.loss.empty() && criterion_for("embed", job.options.loss).name != job.recipe.loss &&
        job.purpose != Purpose::Predict) {
      reject("{}: {}; use --loss {}", job.table.source,
             has_scores
                 ? fmt::format("its pairs have scores in '{}', which contrastive would ignore", job.target()->name)
                 : "it has no pairs with a score",
             job.recipe.loss);
    }
    if (job.options.label_smoothing != 0 || !job.options.class_weights.empty() || job.options.balance_classes)
      reject("label smoothing and class weights are for cross-entropy and nll; leave them out");
    is_contrastive_ = !has_scores;
    has_labels_ = job.target() != nullptr && !has_scores;
    if (has_scores && job.purpose != Purpose::Predict) settle_top_score(job);
    note(job.options.notes, job.output().rank() == 2
                                ? fmt::format("a text's embedding is '{}'", job.recipe.outputs[0])
                                : fmt::format("a text's embedding is pooled from its tokens by {}", pooling_.mode));
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    request.read_text = [this](const feed::TextSource& source) {
      return feed::read_texts_apart(
          source, [this](const auto& columns) { return prompts_.for_columns(columns, is_contrastive_); });
    };
    auto [loader, sequences, token_inputs] = feed::load_inputs(table, request, recipe);
    if (!token_inputs) reject("{}: an embedder needs texts or token ids; it holds {}", table.source, table.contents());
    const int64_t texts = sequences ? sequences->per_sample() : 1;
    if (!loader.may_pad && (texts > 1 || (purpose == Purpose::Train && is_contrastive_)))
      reject("{}: padding changes its results, so texts cannot share a batch; export it with an attention mask",
             request.file->name());
    if (texts > 1 && loader.most_samples > 0)
      reject("{}: its batch is fixed, so it cannot take a row's texts together; export it with a free batch axis",
             request.file->name());
    loader.add_target("real", [](feed::Batch& batch) { return batch.tokens.real; });
    loader.add_target("texts", identities_of_texts);
    if (purpose == Purpose::Predict) return std::move(loader);
    const bool needs_target = has_labels_ || !is_contrastive_;
    if ((has_labels_       ? texts != 1
         : is_contrastive_ ? texts < 2
                           : texts != 2) ||
        (needs_target && request.targets.empty())) {
      reject(
          "{}: an embedder learns from two or three columns of texts that belong together, from pairs with a score, or "
          "from texts with a label, and all of a run's data must be of one kind; it holds {}",
          table.source, table.contents());
    }
    if (needs_target) add_target(loader, *request.targets[0]);
    return std::move(loader);
  }

  // Pooled at once where the inputs mark the padding, so that gradient caching holds one vector for each text.
  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    NamedValues outputs = Task::forward(model, inputs);
    const importer::ModelFile& file = model.network().file();
    for (size_t i = 0; i < file.inputs().size(); ++i) {
      if (feed::role_of(file.inputs()[i], file) == feed::TokenRole::Mask && inputs[i].rank() == 2)
        outputs["output"] = pooling_.apply(outputs["output"], inputs[i]);
    }
    return outputs;
  }

  bool couples_samples() const override { return is_contrastive_; }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const ir::Value all = unit_rows(pooling_.apply(outputs.at("output"), targets.at("real")));
    const int64_t rows = targets.at("texts").dim(0), texts = targets.at("texts").dim(1);
    const auto text_at = [&](int64_t position) { return ir::slice(all, 0, position, rows, texts); };
    const ir::Value count = ir::scalar(static_cast<double>(rows), all.dtype());
    if (!is_contrastive_) {
      const ir::Value error =
          ir::sum(text_at(0) * text_at(1), {1}) - ir::convert(targets.at("target"), all.dtype()) / top_score_;
      return {{"cosine", ir::sum(error * error), count}};
    }
    if (has_labels_) return {loss_by_labels(all, targets.at("target"))};
    ir::Values candidates;
    for (int64_t position = 1; position < texts; ++position) candidates.push_back(text_at(position));
    const ir::Value logits = ir::matmul(text_at(0), ir::matrix_transpose(ir::concat(candidates, 0))) * kSimilarityScale;
    return {{"contrastive", ir::sum(ir::cross_entropy(logits, ir::iota(rows)).each), count}};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    const ir::Value pooled = pooling_.apply(outputs.at("output"), targets.at("real"));
    return {{"embeddings", ir::convert(purpose == Purpose::Score || pooling_.normalizes ? unit_rows(pooled) : pooled,
                                       DType::Float32)}};
  }

  // A row's record is its number of texts, their width and its target, and then each text's identity and vector.
  void tally(const Outcome& outcome, Tally& tally) const override {
    const Array& embeddings = outcome.results.at("embeddings");
    const Arrays& targets = outcome.batch.targets;
    const int64_t texts = targets[1].shape()[1], width = embeddings.shape()[1];
    for (int64_t row = 0; row < std::ssize(outcome.batch.samples); ++row) {
      tally.records.insert(tally.records.end(), {static_cast<double>(texts), static_cast<double>(width),
                                                 targets.size() > 2 ? targets[2].get<double>(row) : 0});
      for (int64_t text = row * texts; text < (row + 1) * texts; ++text) {
        tally.records.push_back(targets[1].get<double>(text));
        tally.records.insert(tally.records.end(), embeddings.data<float>() + text * width,
                             embeddings.data<float>() + (text + 1) * width);
      }
    }
  }

  void score(const Tally& tally, Score& score) const override {
    std::vector<Embedded> rows;
    for (std::span<const double> rest = tally.records; !rest.empty();) {
      const auto texts = static_cast<size_t>(rest[0]), width = static_cast<size_t>(rest[1]);
      rows.push_back({rest[2]});
      for (rest = rest.subspan(3); rows.back().texts.size() < texts; rest = rest.subspan(1 + width))
        rows.back().texts.push_back({rest[0], rest.subspan(1, width)});
    }
    (has_labels_ ? score_neighbours : is_contrastive_ ? score_retrieval : score_similarity)(rows, score);
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    const Array& embeddings = outcome.results.at("embeddings");
    const int64_t texts = outcome.batch.targets[1].shape()[1], width = embeddings.shape()[1];
    std::vector<Answer::Fields> answers;
    for (int64_t first = 0; first < embeddings.shape()[0]; first += texts) {
      Answer::List vectors;
      for (int64_t text = first; text < first + texts; ++text) {
        Answer::List vector;
        for (int64_t i = 0; i < width; ++i) vector.push_back({embeddings.data<float>()[text * width + i]});
        vectors.push_back({std::move(vector)});
      }
      answers.push_back({{"embedding", vectors[0]}});
      if (texts > 1) answers.back().push_back({"embeddings", {std::move(vectors)}});
    }
    return answers;
  }

 private:
  // Scores such as STS's run from 0 to 5, and a cosine ends at 1.
  void settle_top_score(Job& job) {
    top_score_ = data::parse_number(job.recorded_setting("embed", "top_score")).value_or(1);
    job.target()->dense().for_each_value(
        [&](int64_t, double score) { top_score_ = std::max(top_score_, std::ceil(score)); });
    job.recipe.settings["top_score"] = fmt::to_string(top_score_);
    if (top_score_ > 1) note(job.options.notes, fmt::format("a score of {} stands for a cosine of 1", top_score_));
  }

  void add_target(feed::Loader& loader, const data::Column& column) const {
    loader.require_row_each(column);
    std::function<double(int64_t)> value_of;
    if (column.as<data::Text>() != nullptr && has_labels_) {
      value_of = [texts = column.texts()](int64_t row) { return identity_of(canonical_label(texts(row))); };
    } else {
      const data::Dense numbers = column.dense();
      if (numbers.type.size() != numbers.rows())
        reject("{}: it is {}, where one number for each row is needed", column.place, column.contents());
      value_of = [values = numbers.array()](int64_t row) { return values.get<double>(row); };
    }
    if (has_labels_) loader.class_of = [value_of](int64_t row) { return std::llround(value_of(row)); };
    loader.add_target("target", [value_of](feed::Batch& batch) {
      Array values = batch.scratch.take({DType::Float64, {std::ssize(batch.samples)}});
      std::ranges::transform(batch.samples, values.data<double>(), value_of);
      return values;
    });
  }

  // Supervised contrastive: each text must pick the batch's other texts of its label. One that has none counts for
  // nothing.
  static LossTerm loss_by_labels(const ir::Value& units, const ir::Value& labels) {
    const ir::Value places = ir::iota(units.dim(0));
    const ir::Value is_self = ir::equal(ir::expand_dims(places, 1), places);
    const ir::Value logits =
        ir::select(is_self, -1e9, ir::matmul(units, ir::matrix_transpose(units)) * kSimilarityScale);
    const ir::Value is_partner =
        ir::logical_and(ir::equal(ir::expand_dims(labels, 1), labels), ir::logical_not(is_self));
    const ir::Value partners = ir::sum(ir::convert(is_partner, units.dtype()), {1});
    const ir::Value each =
        ir::sum(ir::select(is_partner, -ir::log_softmax(logits, 1), 0), {1}) / ir::maximum(partners, 1);
    return {"contrastive", ir::sum(each), ir::sum(ir::minimum(partners, 1))};
  }

  Pooling pooling_;
  EmbedPrompts prompts_;
  bool is_contrastive_ = true;
  bool has_labels_ = false;
  double top_score_ = 1;
};

std::unique_ptr<Task> make_embed(Job& job) {
  const importer::ModelFile& file = job.network.file();
  if (job.options.wants_new_head() || job.options.own_loss)
    reject("an embedder has no classes and no loss of your own; leave out --classes and --loss-model");
  if (feed::token_port(file) == nullptr) reject("{}: it takes no token ids, so it cannot embed texts", file.name());
  if (job.options.loss_at.empty() && file.output_named(kPooledOutput) != nullptr) job.choose_output(kPooledOutput);
  if (job.target() != nullptr && !has_target(job)) {
    if (job.target()->as<data::Text>() == nullptr)
      note(job.options.notes, fmt::format("{}: it is left out, unless --target names it", job.target()->place));
    job.targets = {};
  }
  if (job.output().rank() != 2 && job.output().rank() != 3) {
    reject(
        "{}: it gives {}, but an embedder gives a vector for each text or token; choose another tensor with --loss-at",
        file.name(), job.output_shape());
  }
  return std::make_unique<Embed>(job);
}

}  // namespace

TaskKind embed_task() { return {"embed", recognise_embed, make_embed}; }

}  // namespace burnish::tasks
