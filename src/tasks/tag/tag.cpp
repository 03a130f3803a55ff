#include <algorithm>
#include <cmath>
#include <set>

#include "core/errors.h"
#include "graph/builder.h"
#include "model/adapt/head.h"
#include "model/class_names.h"
#include "tasks/supervised/supervised.h"
#include "tasks/tag/sentences.h"

// A tag for each word of a sentence: entities, or parts of speech.
namespace burnish::tasks {
namespace {

const data::Column* tags_of(const Job& job) {
  const data::Column* usual = tags_column(job.table);
  const bool is_recorded =
      job.recorded && job.target() != nullptr && job.recorded->targets == std::vector{job.target()->name};
  return !job.options.target.empty() || is_recorded || usual == nullptr ? job.target() : usual;
}

std::string recognise_tag(Job& job) {
  if (!job.reads_text || job.options.own_loss) return {};
  const data::Column* words = words_column(job.table);
  if (words != nullptr && words->as<data::Ragged>() != nullptr)
    return fmt::format("'{}' holds each sentence's words", words->name);
  const bool is_tagger = !job.options.wants_new_head() && job.output().rank() == 3 &&
                         (mark_entities(known_class_names(job, job.output().dim(2))) ||
                          std::ranges::any_of(job.config()["architectures"].list(), [](const data::Setting& name) {
                            return name.text().ends_with("ForTokenClassification");
                          }));
  if (is_tagger) return "the model's files say that it tags tokens";
  const data::Column* tags = words != nullptr ? tags_of(job) : nullptr;
  const bool has_tag_each = tags != nullptr && tags->as<data::Text>() != nullptr && words->rows() > 0 &&
                            items_of(*words, 0).size() > 1 && items_of(*words, 0).size() == items_of(*tags, 0).size();
  return has_tag_each ? fmt::format("'{}' has a tag for each word in '{}'", tags->name, words->name) : "";
}

LabelSet tags_in(const data::Column& column) {
  std::set<std::string> tags;
  for (int64_t row = 0; row < column.rows(); ++row) {
    for (const std::string& tag : items_of(column, row)) tags.insert(canonical_label(tag));
  }
  tags.erase(std::to_string(feed::kIgnoredLabel));
  tags.erase("");
  return LabelSet::of({tags.begin(), tags.end()});
}

// Numbers stay indices, since a rare tag may be missing from the training rows.
void add_tagging_head(Job& job) {
  constexpr int64_t kMostNumberedTags = 1 << 12;
  job.require_target();
  const LabelSet tags = tags_in(*job.target());
  if (tags.names.size() < 2)
    reject("{}: every word has the tag {}, so there is nothing to tell apart; give sentences with other tags too",
           job.target()->place, tags.listed());
  std::vector<std::string> names = classes_for_tags(tags);
  int64_t count = job.options.count_classes ? std::ssize(names) : job.options.classes;
  if (tags.are_indices_below(job.options.count_classes ? kMostNumberedTags : count)) {
    count = std::max<int64_t>(count, std::stoll(tags.names.back()) + 1);
    names.clear();
  } else if (count == std::ssize(tags.names) && count != std::ssize(names)) {
    names = tags.names;
  } else if (count != std::ssize(names)) {
    reject("{}: its tags, {}, need {} classes and not {}; give --classes auto", job.target()->place, tags.listed(),
           names.size(), count);
  }
  model::Network adapted = job.network;
  model::replace_head(adapted,
                      {.outputs = count,
                       .class_names = names,
                       .seed = job.options.seed,
                       .features = [&] { return job.output().type(); },
                       .keeps_tokens = true},
                      job.options.notes);
  job.network = std::move(adapted);
  job.network_changed();
}

// A model that does not name its classes takes the data's tags, if they are as many.
Classes classes_of_tagger(Job& job) {
  Classes classes{job.output().dim(2)};
  classes.names = known_class_names(job, classes.count);
  if (classes.names.empty() && job.target() != nullptr && job.purpose == Purpose::Train) {
    const LabelSet tags = tags_in(*job.target());
    for (const std::vector<std::string>& names : {classes_for_tags(tags), tags.names}) {
      if (classes.names.empty() && !tags.are_indices_below(classes.count) && std::ssize(names) == classes.count) {
        classes.names = names;
        note(job.options.notes, "the tags, numbered from 0, are " + LabelSet{names}.listed());
      }
    }
  }
  if (!classes.names.empty()) model::name_classes(job.network, classes.names);
  return classes;
}

class Tag final : public Task {
 public:
  explicit Tag(Job& job)
      : Task(job.recipe.outputs),
        tags_(classes_of_tagger(job)),
        meaning_(meaning_of(job.output())),
        smoothing_(job.options.label_smoothing),
        advice_(job.purpose != Purpose::Train ? ", or train the model on these tags first, with --classes auto"
                : job.network.head            ? ""
                                              : ", or give the model a new last layer with --classes auto") {
    job.recipe.loss = "cross-entropy";
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    const data::Column* tags = request.targets.empty() ? tags_column(table) : request.targets[0];
    if (tags == nullptr && purpose != Purpose::Predict)
      reject("{}: it has no tags ({}); name their column with --target", table.source, table.contents());
    if (tags != nullptr) request.targets = {tags};
    return load_sentences(table, purpose == Purpose::Predict ? nullptr : tags, tags_, advice_, std::move(request),
                          recipe);
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    const ir::Losses losses = ir::cross_entropy(
        logits_in(outputs), targets.at("labels"),
        {.ignore_index = feed::kIgnoredLabel, .smoothing = purpose == Purpose::Train ? smoothing_ : 0});
    return {{"cross-entropy", ir::sum(losses.each), losses.count}};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose) const override {
    const ir::Value logits = logits_in(outputs);
    return {{"tags", ir::argmax(logits, -1)}, {"scores", ir::reduce(ir::Fn::Max, logits, {2})}};
  }

  // The sums are the counts for each type of entity, or else for each tag, and then the words and those that are right.
  void tally(const Outcome& outcome, Tally& tally) const override {
    const Classes counted = counted_classes();
    tally.sums.resize(ClassCounts::kSumsPerClass * counted.count + 2);
    for (const auto& [truth, guesses] : tagged_words(outcome)) {
      for (size_t i = 0; i < truth.size(); ++i) {
        tally.sums.end()[-2] += 1;
        tally.sums.end()[-1] += truth[i] == guesses[i] ? 1 : 0;
        if (finds_entities()) continue;
        ClassCounts::add(tally.sums, truth[i], true, truth[i] == guesses[i]);
        if (truth[i] != guesses[i]) ClassCounts::add(tally.sums, guesses[i], false, true);
      }
      if (finds_entities()) count_entities(entities_of(truth), entities_of(guesses), tally.sums);
    }
  }

  void score(const Tally& tally, Score& score) const override {
    const Classes counted = counted_classes();
    ClassCounts::score(tally.sums, counted, score);
    double truly = 0, predicted = 0, both = 0, commonest = 0;
    for (int64_t i = 0; i < counted.count; ++i) {
      const double* counts = &tally.sums[ClassCounts::kSumsPerClass * i];
      truly += counts[0];
      predicted += counts[1];
      both += counts[2];
      commonest = std::max(commonest, counts[0]);
    }
    // Most words are in no entity, so a high share of right tags would flatter a model that finds none.
    score.metrics[finds_entities() ? "word_accuracy" : "accuracy"] = tally.sums.end()[-1] / tally.sums.end()[-2];
    if (finds_entities()) {
      score.metrics.insert({{"f1", ClassCounts::f1(both, truly, predicted)},
                            {"precision", both > 0 ? both / predicted : 0},
                            {"recall", both > 0 ? both / truly : 0}});
    }
    score.main_metric = finds_entities() ? "f1" : "accuracy";
    score.baseline_name = finds_entities() ? "finding no entity" : "the commonest tag";
    score.baseline = {{score.main_metric, finds_entities() ? 0 : commonest / truly}};
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    std::vector<Answer::Fields> answers;
    for (const TaggedWords& tagged : tagged_words(outcome)) {
      const Sentence sentence = sentences_of(outcome).at(outcome.batch.samples[answers.size()]);
      Answer::List words;
      Answer::List tags;
      for (int64_t i = 0; i < std::ssize(tagged.guesses); ++i) {
        words.push_back({std::string(sentence.between(i, i + 1))});
        tags.push_back(class_answer(tags_.classes().names, tagged.guesses[i]));
      }
      answers.push_back({{"tokens", {std::move(words)}}, {"tags", {std::move(tags)}}});
      if (!finds_entities()) continue;
      Answer::List entities;
      for (const auto& [type, first, end] : entities_of(tagged.guesses))
        entities.push_back({Answer::Fields{{"class", {type}}, {"text", {std::string(sentence.between(first, end))}}}});
      answers.back().push_back({"entities", {std::move(entities)}});
    }
    return answers;
  }

 private:
  struct TaggedWords {
    std::vector<int64_t> truth, guesses;
  };

  static const Sentences& sentences_of(const Outcome& outcome) {
    return *static_cast<const Sentences*>(outcome.loader.context.get());
  }

  // For each of the batch's sentences, across its windows.
  static std::vector<TaggedWords> tagged_words(const Outcome& outcome) {
    const Array& labels = outcome.batch.targets[0];
    std::vector<TaggedWords> all;
    int64_t token = 0;
    for (const int64_t sample : outcome.batch.samples) {
      TaggedWords& words = all.emplace_back();
      for (const int64_t end = token + sentences_of(outcome).windows_of(sample) * labels.shape()[1]; token < end;
           ++token) {
        if (labels.data<int64_t>()[token] == feed::kIgnoredLabel) continue;
        if (std::isnan(outcome.results.at("scores").get<double>(token)))
          fail("{}: the model's scores for it are NaN, so its weights are not finite", outcome.loader.table.source);
        words.truth.push_back(labels.data<int64_t>()[token]);
        words.guesses.push_back(outcome.results.at("tags").data<int64_t>()[token]);
      }
    }
    return all;
  }

  bool finds_entities() const { return !tags_.types().empty(); }

  Classes counted_classes() const {
    return finds_entities() ? Classes{std::ssize(tags_.types()), tags_.types()} : tags_.classes();
  }

  ir::Value logits_in(const NamedValues& outputs) const {
    return as_class_logits(at_least_float32(outputs.at("output")), meaning_);
  }

  std::vector<Entity> entities_of(const std::vector<int64_t>& classes) const {
    std::vector<std::string> names;
    names.reserve(classes.size());
    for (const int64_t position : classes) names.push_back(tags_.classes().names[position]);
    return entities_in(names);
  }

  void count_entities(const std::vector<Entity>& truth, const std::vector<Entity>& found,
                      std::vector<double>& sums) const {
    const auto type_of = [&](const Entity& entity) {
      return std::ranges::find(tags_.types(), entity.type) - tags_.types().begin();
    };
    const auto is_among = [](const std::vector<Entity>& entities, const Entity& entity) {
      const auto at = std::ranges::lower_bound(entities, entity.first, {}, &Entity::first);
      return at != entities.end() && *at == entity;
    };
    for (const Entity& entity : truth) ClassCounts::add(sums, type_of(entity), true, is_among(found, entity));
    for (const Entity& entity : found) {
      if (!is_among(truth, entity)) ClassCounts::add(sums, type_of(entity), false, true);
    }
  }

  TagSet tags_;
  Meaning meaning_;
  double smoothing_;
  std::string_view advice_;
};

std::unique_ptr<Task> make_tag(Job& job) {
  const std::string file = job.network.file().name();
  const TaskOptions& options = job.options;
  if (feed::token_port(job.network.file()) == nullptr)
    reject("{}: it takes no token ids, so it cannot tag words", file);
  if (options.own_loss || (!options.loss.empty() && options.loss != "cross-entropy") ||
      !options.class_weights.empty() || options.balance_classes)
    reject("a tagger trains by cross-entropy, with no class weights; leave out those options");
  if (job.output().rank() != 3) {
    reject(
        "{}: it gives {}, but a tagger gives scores for each token; export the model for token classification, or "
        "as a bare encoder",
        file, job.output_shape());
  }
  const data::Column* tags = tags_of(job);
  job.targets = tags != nullptr && tags != words_column(job.table) ? feed::Targets{{tags}} : feed::Targets();
  if (options.wants_new_head()) add_tagging_head(job);
  if (!job.network.head && !ends_in_dense_layer(job.output()) && meaning_of(job.output()) == Meaning::Logits &&
      job.recipe.outputs[0].find("hidden") != std::string::npos)
    reject("{}: it gives features, {}, and no tags; train it with --classes auto", file, job.output_shape());
  return std::make_unique<Tag>(job);
}

}  // namespace

TaskKind tag_task() { return {"tag", recognise_tag, make_tag}; }

}  // namespace burnish::tasks
