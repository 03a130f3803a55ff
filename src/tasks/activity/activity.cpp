#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/losses.h"
#include "tasks/activity/segments.h"
#include "tasks/activity/stateful_model.h"

// Voice activity and the like: a model with a state says of each chunk of a recording whether it is active.
namespace burnish::tasks {
namespace {

std::string recognise_activity(Job& job) {
  const bool fits =
      StatefulModel::fits(job.network.file()) && feed::recordings_for(job.table, feed::Request::of(job.network));
  return fits ? "the model carries a state, and the data has recordings" : "";
}

const data::Column* segments_column(const data::Table& table, const feed::Columns& named) {
  if (named.size() > 1) reject("{}: a recording has one list of segments, or one label; name one target", table.source);
  return named.empty() ? table.find_any({"segments", "speech_ts"}) : named[0];
}

class Activity final : public Task {
 public:
  explicit Activity(Job& job) : Task(job.recipe.outputs), model_(job) {
    const TaskOptions& options = job.options;
    job.recipe.loss = "bce";
    if (options.wants_new_head() || options.own_loss || !options.loss_at.empty() || !options.class_weights.empty() ||
        options.balance_classes || options.label_smoothing != 0 ||
        (!options.loss.empty() && options.loss != job.recipe.loss))
      reject(
          "on whole recordings a model keeps its one score and its loss; leave out the options for classes and losses");
    if (const data::Column* column = segments_column(job.table, {}); column != nullptr && options.target.empty())
      job.targets = {{column}};
    job.take_examples_from(load(job.table, Purpose::Predict, feed::Request::of(job.network), job.recipe.inputs));
    note(options.notes,
         fmt::format("the model hears {} samples at a time at {} Hz, and its state is carried through each recording",
                     model_.chunk(), model_.rate()));
  }

  TrainingDefaults training_defaults() const override { return {.learning_rate = 2e-4, .clip = 1, .batch_size = 8}; }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe&) const override {
    const std::optional<data::Column> column = feed::recordings_for(table, request);
    if (!column)
      reject("{}: it names no recordings; give some, or for arrays --task classify; it holds {}", table.source,
             table.contents());
    feed::require_no_image_options(table);
    for (const std::string& decided : table.notes) note(request.notes, decided);
    const feed::Recordings recordings(*column, model_.rate(), request);
    feed::Loader loader = load_chunks(table, recordings, request);
    if (purpose == Purpose::Predict) return loader;
    const data::Column* target = segments_column(table, request.targets);
    if (target == nullptr)
      reject("{}: it has neither segments nor a label for each recording; add one of those columns; it holds {}",
             table.source, table.contents());
    loader.require_row_each(*target);
    add_labels(loader, *target, recordings);
    return loader;
  }

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    return {{"logits", model_.logits(model, inputs[0])}};
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const ir::Value& logits = outputs.at("logits");
    const ir::Value counts = ir::greater_equal(targets.at("active"), 0);
    const ir::Value each = ir::binary_cross_entropy_with_logits(logits, ir::maximum(targets.at("active"), 0));
    return {{"bce", ir::sum(ir::select(counts, each, 0)), ir::sum(ir::convert(counts, logits.dtype()))}};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose) const override {
    return {{"probabilities", ir::sigmoid(outputs.at("logits"))}};
  }

  // The confusion matrix of the chunks.
  void tally(const Outcome& outcome, Tally& tally) const override {
    tally.sums.resize(4);
    const Array& truth = outcome.batch.targets[0];
    for (int64_t i = 0; i < truth.size(); ++i) {
      if (const auto label = truth.get<int64_t>(i); label >= 0)
        ++tally.sums[2 * label + (outcome.results.at("probabilities").get<double>(i) > 0.5 ? 1 : 0)];
    }
  }

  void score(const Tally& tally, Score& score) const override {
    const double quiet = tally.sums[0], false_alarms = tally.sums[1], missed = tally.sums[2], found = tally.sums[3];
    const double all = quiet + false_alarms + missed + found;
    score.metrics = {{"accuracy", (quiet + found) / all},
                     {"f1", 2 * found / std::max(2 * found + false_alarms + missed, 1.0)}};
    score.main_metric = "accuracy";
    score.baseline_name = "the commoner answer";
    score.baseline = {{"accuracy", std::max(quiet + false_alarms, missed + found) / all}};
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    const auto& recordings = *std::static_pointer_cast<const feed::Recordings>(outcome.loader.context);
    const Array& all = outcome.results.at("probabilities");
    std::vector<Answer::Fields> answers;
    for (const int64_t sample : outcome.batch.samples) {
      const int64_t length = recordings.length(sample), chunks = ceil_div(length, model_.chunk());
      const auto seconds_at = [&](int64_t chunk) {
        return Answer{static_cast<double>(std::min(chunk * model_.chunk(), length)) /
                      static_cast<double>(model_.rate())};
      };
      const std::vector<double> row = all.rows(std::ssize(answers), 1).to_vector<double>();
      Answer::List segments, probabilities;
      for (int64_t chunk = 0, start = 0; chunk < chunks; ++chunk) {
        probabilities.push_back({static_cast<float>(row[chunk])});
        if (!(row[chunk] > 0.5)) {
          start = chunk + 1;
        } else if (chunk + 1 == chunks || !(row[chunk + 1] > 0.5)) {
          segments.push_back({Answer::Fields{{"start", seconds_at(start)}, {"end", seconds_at(chunk + 1)}}});
        }
      }
      answers.push_back({{"segments", {segments}}, {"probabilities", {probabilities}}});
    }
    return answers;
  }

 private:
  // Padding comes after a recording, so it changes nothing. Batches hold recordings of one bucket only to spare work.
  feed::Loader load_chunks(const data::Table& table, const feed::Recordings& recordings,
                           const feed::Request& request) const {
    const auto augmentations = data::AudioAugmentations::named(table.options.augment);
    if (augmentations.shift || augmentations.mask)
      reject("shifts and masks would make the labels wrong; augment with gain and noise");
    const int64_t chunk = model_.chunk(), context = model_.context();
    feed::Loader loader = recordings.loader(table);
    loader.input_count = 1;
    loader.most_samples = request.fixed_batch;
    loader.is_augmented = augmentations.any();
    loader.may_pad = false;
    loader.length_of = [=](int64_t row) { return feed::bucket_of(ceil_div(recordings.length(row), chunk)); };
    loader.context = std::make_shared<const feed::Recordings>(recordings);
    loader.collators.emplace_back([=, chunks_of = loader.length_of](feed::Batch& batch, const auto& augmentation) {
      const int64_t chunks = chunks_of(std::ranges::max(batch.samples, {}, chunks_of));
      batch.inputs[0] = batch.scratch.take({DType::Float32, {std::ssize(batch.samples), chunks, context + chunk}});
      float* next = batch.inputs[0].data<float>();
      for (const int64_t row : batch.samples) {
        data::Sound sound;
        data::SoundReader(recordings.source(row), recordings.rate()).read(recordings.length(row), sound);
        if (augmentation) {
          data::Draws draws(augmentation->seed, augmentation->epoch, row);
          augmentations.change(sound, recordings.rate(), draws);
        }
        sound.insert(sound.begin(), context, 0);
        sound.resize(context + chunks * chunk);
        for (int64_t i = 0; i < chunks; ++i) next = std::copy_n(&sound[i * chunk], context + chunk, next);
      }
    });
    return loader;
  }

  // A chunk is active if its middle is.
  void add_labels(feed::Loader& loader, const data::Column& column, const feed::Recordings& recordings) const {
    loader.add_target("active", [recordings, segments_at = read_segments(column, recordings), chunk = model_.chunk(),
                                 chunks_of = loader.length_of](feed::Batch& batch) {
      const int64_t chunks = chunks_of(std::ranges::max(batch.samples, {}, chunks_of));
      Array labels = batch.scratch.take({DType::Float32, {std::ssize(batch.samples), chunks}});
      float* next = labels.data<float>();
      for (const int64_t row : batch.samples) {
        const std::vector<Segment> segments = segments_at(row);
        for (int64_t i = 0; i < chunks; ++i) {
          const double middle =
              (static_cast<double>(i) + 0.5) * static_cast<double>(chunk) / static_cast<double>(recordings.rate());
          const auto holds_it = [&](const Segment& segment) { return segment.start <= middle && middle < segment.end; };
          *next++ = i * chunk >= recordings.length(row) ? -1.0F : std::ranges::any_of(segments, holds_it) ? 1.0F : 0.0F;
        }
      }
      return labels;
    });
  }

  StatefulModel model_;
};

std::unique_ptr<Task> make_activity(Job& job) { return std::make_unique<Activity>(job); }

}  // namespace

TaskKind activity_task() { return {"activity", recognise_activity, make_activity}; }

}  // namespace burnish::tasks
