#include "tasks/evaluation.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "core/errors.h"
#include "core/locks.h"
#include "feed/queue.h"
#include "model/class_names.h"

namespace burnish::tasks {
namespace {

// Samples are sorted by length among so many, which spares most padding, and answers wait for no more than these.
constexpr int64_t kSamplesSorted = 2048;

// Long texts fill the products by themselves, and a language model's logits take memory for each token.
std::vector<std::vector<int64_t>> with_few_tokens(std::vector<std::vector<int64_t>> batches,
                                                  const feed::Loader& loader) {
  constexpr int64_t kMostTokens = 4096;
  if (!loader.length_of || loader.most_samples > 0) return batches;
  std::vector<std::vector<int64_t>> smaller;
  for (const std::vector<int64_t>& batch : batches) {
    const int64_t rows = std::max<int64_t>(kMostTokens / std::max<int64_t>(loader.length_of(batch.back()), 1), 1);
    for (int64_t first = 0; first < std::ssize(batch); first += rows)
      smaller.emplace_back(batch.begin() + first, batch.begin() + std::min(first + rows, std::ssize(batch)));
  }
  return smaller;
}

void merge(distributed::Group& replicas, std::vector<double>& sums) {
  sums.resize(std::ranges::max(gather(replicas, sums.size())));
  distributed::sum(replicas, sums);
}

void join(distributed::Group& replicas, std::vector<double>& records) {
  const std::vector<size_t> sizes = gather(replicas, records.size());
  const size_t most = std::ranges::max(sizes);
  if (replicas.size() == 1 || most == 0) return;
  records.resize(most);
  std::vector<double> all(most * replicas.size());
  replicas.all_gather(records.data(), all.data(), most * sizeof(double));
  records.clear();
  for (size_t rank = 0; rank < sizes.size(); ++rank)
    records.insert(records.end(), &all[rank * most], &all[rank * most] + sizes[rank]);
}

void add_totals(std::span<const Array> loss, std::vector<double>& totals) {
  totals.resize(loss.size());
  for (size_t i = 0; i < loss.size(); ++i) totals[i] += loss[i].get<double>(0);
}

// From the sum and the count of each term. Absent if nothing counts.
std::optional<double> mean_loss(const std::vector<double>& totals, const std::vector<double>& least_divisors) {
  std::optional<double> loss;
  for (size_t term = 0; term < least_divisors.size(); ++term) {
    const double divisor = std::max(totals[2 * term + 1], least_divisors[term]);
    if (divisor > 0) loss = loss.value_or(0) + totals[2 * term] / divisor;
  }
  return loss;
}

}  // namespace

// The program gives the sum and the count of each term of the loss, and then the summary. Tracing finds out which.
struct Evaluator::Layout {
  Mutex mutex;
  std::vector<double> least_divisors;
  std::vector<std::string> summary;
  std::atomic<bool> is_empty = false;
};

Evaluator::Evaluator(const model::Session& session, Pipeline pipeline, const feed::Loader& like, Purpose purpose,
                     Forward forward)
    : pipeline_(std::move(pipeline)),
      layout_(std::make_shared<Layout>()),
      program_(session.compile([pipeline = pipeline_, layout = layout_, names = like.target_names, purpose,
                                forward = std::move(forward)](model::Trace& model, const ir::Values& arrays) {
        const ir::Values inputs = ir::part(arrays, 0, arrays.size() - names.size());
        const NamedValues targets = named(names, ir::part(arrays, inputs.size(), arrays.size()));
        const NamedValues outputs =
            forward ? forward(model, inputs, purpose) : pipeline.forward(model, inputs, purpose);
        const std::vector<LossTerm> terms =
            purpose == Purpose::Score ? pipeline.task().loss(outputs, targets, purpose) : std::vector<LossTerm>();
        const NamedValues summary = pipeline.task().summarize(outputs, targets, purpose);
        const std::scoped_lock lock(layout->mutex);
        layout->least_divisors.clear();
        layout->summary.clear();
        ir::Values results;
        for (const LossTerm& term : terms) {
          results.insert(results.end(), {term.sum, term.count});
          layout->least_divisors.push_back(term.least_divisor);
        }
        for (const auto& [name, value] : summary) {
          results.push_back(value);
          layout->summary.push_back(name);
        }
        layout->is_empty = results.empty();
        return results;
      })) {}

void Evaluator::for_each_window(const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
                                const std::function<void(const std::vector<std::vector<int64_t>>&)>& take) const {
  // A model that mixes samples gets them one at a time, so that no result depends on its neighbours.
  if (loader.most_samples == 0 && (pipeline_.keeps_samples_apart() != true || loader.pads_only_to_train))
    batch_size = 1;
  const int64_t window = round_up(kSamplesSorted, loader.most_samples > 0 ? loader.most_samples : batch_size);
  for (int64_t first = 0; first < std::ssize(samples); first += window) {
    std::vector<int64_t> sorted(samples.begin() + first,
                                samples.begin() + std::min(first + window, std::ssize(samples)));
    if (loader.length_of) std::ranges::stable_sort(sorted, {}, loader.length_of);
    std::vector<std::vector<int64_t>> batches = loader.batches_of(sorted, batch_size);
    if (pipeline_.recipe().inputs.padding) batches = with_few_tokens(std::move(batches), loader);
    take(batches);
  }
}

size_t Evaluator::arena_bytes(const Arrays& operands, const feed::Loader& loader, feed::Samples samples,
                              int64_t batch_size) const {
  const auto size_of_batch = [&](const std::vector<int64_t>& batch) {
    return std::ssize(batch) * (loader.length_of && !batch.empty() ? loader.length_of(batch.back()) : 1);
  };
  std::vector<int64_t> largest;
  for_each_window(loader, samples, batch_size, [&](const std::vector<std::vector<int64_t>>& batches) {
    largest = std::ranges::max(largest, std::ranges::max(batches, {}, size_of_batch), {}, size_of_batch);
  });
  if (largest.empty()) return 0;
  feed::Batch batch;
  loader.collate(largest, {}, batch);
  Arrays arguments = batch.inputs;
  arguments.insert(arguments.end(), batch.targets.begin(), batch.targets.end());
  arguments.insert(arguments.end(), operands.begin(), operands.end());
  return program_.function.arena_bytes(arguments);
}

void Evaluator::run(const model::Session& session, const feed::Loader& loader, feed::Samples samples,
                    int64_t batch_size, const Visit& visit) const {
  feed::BatchQueue queue(loader);
  Arrays arguments;
  Arrays results;
  for_each_window(loader, samples, batch_size, [&](const std::vector<std::vector<int64_t>>& batches) {
    for (size_t i = 0; i < batches.size(); ++i) {
      const feed::Batch& batch = queue.get(batches[i]);
      if (i + 1 < batches.size()) queue.expect(batches[i + 1]);
      arguments = batch.inputs;
      arguments.insert(arguments.end(), batch.targets.begin(), batch.targets.end());
      // A task that generates asks for nothing here, and runs the model by itself.
      if (!layout_->is_empty) session.run(program_, arguments, results);
      NamedArrays summary;
      size_t totals = 0;
      {
        const std::scoped_lock lock(layout_->mutex);
        totals = results.size() - layout_->summary.size();
        for (const std::string& name : layout_->summary) summary.emplace(name, results[totals + summary.size()]);
      }
      visit({session, loader, batch, summary}, std::span(results).first(totals));
    }
  });
}

Score Evaluator::score(const model::Session& session, const feed::Loader& loader, feed::Samples samples,
                       int64_t batch_size, distributed::Group& replicas, Gallery* gallery) const {
  std::vector<double> totals;
  Tally tally{.gallery = gallery};
  const int64_t unit = loader.most_samples > 0 ? loader.most_samples : batch_size;
  run(session, loader, distributed::shard_of(samples, unit, replicas), batch_size,
      [&](const Outcome& outcome, std::span<const Array> loss) {
        add_totals(loss, totals);
        pipeline_.task().tally(outcome, tally);
      });
  // The first replica always has samples, so it knows the divisors.
  std::vector<double> least = replicas.is_first() ? layout_->least_divisors : std::vector<double>();
  for (std::vector<double>* sums : {&totals, &least, &tally.sums}) merge(replicas, *sums);
  join(replicas, tally.records);

  const std::optional<double> loss = mean_loss(totals, least);
  Score score{.loss = loss.value_or(0), .samples = std::ssize(samples), .task = pipeline_.recipe().task};
  if (std::isnan(score.loss)) {
    if (const std::string fault = loader.find_non_finite(samples, true); !fault.empty())
      reject("{}; correct the data", fault);
    fail("{}: the model's loss on it is NaN, so its weights or their results are not finite", loader.table.source);
  }
  if (!loss && !pipeline_.task().couples_samples())
    reject("{}: none of its labels counts, so there is nothing to score; give data with some", loader.table.source);
  pipeline_.task().score(tally, score);
  if (score.metrics.contains("accuracy")) score.accuracy = score.metrics["accuracy"];
  if (gallery != nullptr && gallery->entries().empty() && gallery->remark.empty() &&
      !pipeline_.task().couples_samples())
    show_highest_losses(session, loader, samples, *gallery);
  return score;
}

// A loss is a sum over a batch, so a sample's own takes a batch of one.
void Evaluator::show_highest_losses(const model::Session& session, const feed::Loader& loader, feed::Samples samples,
                                    Gallery& gallery) const {
  std::vector<std::pair<double, int64_t>> ranked;  // the negative loss, and the sample
  run(session, loader, samples, 1, [&](const Outcome& outcome, std::span<const Array> terms) {
    std::vector<double> totals;
    add_totals(terms, totals);
    const double loss = mean_loss(totals, layout_->least_divisors).value_or(0);
    if (loss > 0) ranked.emplace_back(-loss, outcome.batch.samples[0]);
  });
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), Gallery::kSize));
  const std::vector<std::string> classes = model::class_names(session.structure());
  std::vector<Exhibit> exhibits;
  for (const auto& [loss, sample] : ranked)
    exhibits.emplace_back(loader, sample).add_inputs(loader).add_truth(loader, pipeline_.recipe(), classes);
  add_answers(session, loader, exhibits);
  gallery.remark = "The highest loss first. Where the model is sure of another answer, the label may be wrong.";
  for (size_t i = 0; i < ranked.size(); ++i) {
    const double loss = -ranked[i].first;
    gallery.offer(ranked[i].second, loss, [&] { return exhibits[i].add("loss", fmt::format("{:#.4g}", loss)); });
  }
}

// Data that can be scored cannot always be answered, or not sample for sample: a corpus has no prompts.
void Evaluator::add_answers(const model::Session& session, const feed::Loader& loader,
                            std::vector<Exhibit>& exhibits) const try {
  const feed::Loader questions = pipeline_.load(session, loader.table, Purpose::Predict);
  if (loader.table.plain_text || questions.size() != loader.size()) return;
  const Evaluator predictor(session, pipeline_, questions, Purpose::Predict);
  for (Exhibit& exhibit : exhibits) {
    predictor.run(session, questions, std::vector{exhibit.sample()}, 1, [&](const Outcome& outcome, const auto&) {
      exhibit.add_answer(pipeline_.task().decode(outcome).at(0));
    });
  }
} catch (const InputError&) {
  return;
}

void Evaluator::predict(const model::Session& session, const feed::Loader& loader, int64_t batch_size,
                        const std::function<void(const Answer&)>& take, const KeepPictures& keep) const {
  std::map<int64_t, Answer> waiting;
  int64_t next = 0;
  run(session, loader, all_axes(loader.size()), batch_size, [&](const Outcome& outcome, std::span<const Array>) {
    std::vector<Answer::Fields> answers = pipeline_.task().decode(outcome);
    for (size_t i = 0; i < answers.size(); ++i) {
      const int64_t sample = outcome.batch.samples[i];
      if (keep) answers[i].push_back({"picture", {keep(sample, pipeline_.task().draw(outcome, i, answers[i]))}});
      if (loader.file_of) answers[i].insert(answers[i].begin(), {"file", {loader.file_of(sample)}});
      waiting.emplace(sample, Answer{std::move(answers[i])});
    }
    for (; waiting.contains(next); waiting.erase(next++)) take(waiting.at(next));
  });
}

Score Evaluator::calibrate(const model::Session& session, const feed::Loader& loader, feed::Samples samples,
                           int64_t batch_size, Recipe& recipe, const Notes& notes) const {
  Tally tally;
  std::vector<double> totals;
  run(session, loader, samples, batch_size, [&](const Outcome& outcome, std::span<const Array> loss) {
    add_totals(loss, totals);
    pipeline_.task().tally(outcome, tally);
  });
  Score score{.loss = mean_loss(totals, layout_->least_divisors).value_or(0),
              .samples = std::ssize(samples),
              .task = recipe.task};
  pipeline_.task().calibrate(tally, recipe, score, notes);
  return score;
}

void require_no_nan(const importer::ModelFile& file, const feed::Loader& loader, feed::Samples samples) {
  const auto takes_nan = [](const importer::OperatorCount& op) {
    return op.name == "IsNaN" || op.name.ends_with("Imputer") || op.name.find("TreeEnsemble") != std::string::npos;
  };
  if (std::ranges::any_of(file.operators(), takes_nan)) return;
  if (const std::string fault = loader.find_non_finite(samples, false); !fault.empty())
    reject("{}; correct the data", fault);
}

}  // namespace burnish::tasks
