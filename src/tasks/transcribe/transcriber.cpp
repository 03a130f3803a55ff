#include "tasks/transcribe/transcriber.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "data/audio/files.h"
#include "data/image/folder.h"
#include "data/text.h"
#include "tasks/pipeline.h"
#include "tasks/transcribe/error_rates.h"

namespace burnish::tasks {
namespace {

// For a model that takes any length. Its attention grows with the square of that.
constexpr int64_t kWindowSeconds = 60;

// 80 dB below full scale. Whisper would invent words for it.
bool is_silent(const data::Sound& sound) {
  return std::ranges::all_of(sound, [](float sample) { return std::abs(sample) < 1e-4F; });
}

}  // namespace

const data::Column* named_transcripts(const data::Table& table) {
  return table.find_any({"text", "sentence", "transcript", "transcription"});
}

const data::Column* transcripts_in(const data::Table& table, const feed::Columns& targets) {
  if (targets.size() > 1) reject("{}: a sample has one transcript; name one target", table.source);
  if (!targets.empty()) return targets[0];
  if (const data::Column* named = named_transcripts(table)) return named;
  feed::Columns texts;
  for (const data::Column& column : table.columns) {
    if (column.as<data::Text>() != nullptr && !data::audio_in(column, table.source) &&
        !data::images_named_in(column, table.source))
      texts.push_back(&column);
  }
  return texts.size() == 1 && table.columns.size() == 2 ? texts[0] : nullptr;
}

bool reads_pictures(const importer::ModelFile& file) {
  return !file.inputs().empty() && file.inputs()[0].shape && file.inputs()[0].shape->size() == 4;
}

Transcriber::Transcriber(Job& job) : Task(job.recipe.outputs), hears_(!reads_pictures(job.network.file())) {
  const DatasetOptions& options = job.table.options;
  if (options.max_length != 0 || !options.text_columns.empty())
    reject("{}: a transcript is never cut, and --target names its column; leave the text options out",
           job.table.source);
  // A table may have a label too, such as the speaker's.
  const bool is_chosen = !job.options.target.empty() || (job.recorded && job.target() != nullptr &&
                                                         job.recorded->targets == std::vector{job.target()->name});
  const bool keeps_target = job.targets.are_named && (is_chosen || named_transcripts(job.table) == nullptr);
  const data::Column* column = transcripts_in(job.table, keeps_target ? job.targets.columns : feed::Columns());
  job.targets = {column != nullptr ? feed::Columns{column} : feed::Columns()};
  if (column == nullptr && job.purpose != Purpose::Predict) {
    reject(
        "{}: it has no transcripts; give a table with the columns file and text, or name theirs with --target; it "
        "holds {}",
        job.table.source, job.table.contents());
  }
}

Transcriber::Utterances Transcriber::examples_for(Job& job) const {
  feed::Request request = feed::Request::of(job.network);
  request.targets = job.targets.columns;
  feed::InputRecipe recipe = job.recipe.inputs;
  Utterances examples = load_utterances(job.table, request, recipe);
  examples.loader.size();
  return examples;
}

Transcriber::Utterances Transcriber::load_utterances(const data::Table& table, const feed::Request& request,
                                                     feed::InputRecipe& recipe) const {
  if (!hears_) return load_pictures(table, request, recipe);
  const std::optional<data::Column> column = feed::recordings_for(table, request);
  if (!column)
    reject("{}: it names no recordings; give a sound file, or a table with a column of them; it holds {}", table.source,
           table.contents());
  for (const std::string& decided : table.notes) note(request.notes, decided);
  const feed::AudioInputs inputs(table, request, recipe);
  const data::AudioFeatures& features = inputs.features();
  const Speech speech{
      inputs, {*column, features.rate, request}, features.most_samples().value_or(kWindowSeconds * features.rate)};
  return {inputs.loader(table, speech.recordings, speech.window), speech,
          [speech](int64_t row) { return speech.inputs.positions_of(speech.recordings.length(row)); }};
}

feed::Loader Transcriber::load(const data::Table& table, Purpose purpose, feed::Request request,
                               feed::InputRecipe& recipe) const {
  const data::Column* transcripts = transcripts_in(table, request.targets);
  request.targets = transcripts != nullptr ? feed::Columns{transcripts} : feed::Columns();
  Utterances utterances = load_utterances(table, request, recipe);
  const std::optional<Speech>& speech = utterances.speech;
  if (const auto rows = speech ? speech->recordings.longer_than(speech->window) : std::vector<int64_t>();
      !rows.empty()) {
    const std::string limit = fmt::format("{}: the model hears {} s at a time, which is too short for {}", table.source,
                                          speech->window / speech->recordings.rate(), speech->recordings.listed(rows));
    if (purpose == Purpose::Train) reject("{}; cut them with their transcripts, or leave them out", limit);
    note(request.notes,
         fmt::format("{}; they are cut at pauses and transcribed whole{}", limit,
                     purpose == Purpose::Score ? ", and count in the error rates but not in the loss" : ""));
  }
  Context context{speech};
  if (purpose != Purpose::Predict) {
    if (transcripts == nullptr)
      reject("{}: it has no transcripts; give it the training data's columns; it holds {}", table.source,
             table.contents());
    utterances.loader.require_row_each(*transcripts);
    context.truth = transcripts->texts();
    add_targets(utterances, *transcripts, purpose, request);
  }
  utterances.loader.context = std::make_shared<const Context>(std::move(context));
  return std::move(utterances.loader);
}

void Transcriber::read_later_windows(const model::Session& session, const Speech& speech, int64_t row,
                                     std::string& text) const {
  // A session may outlive this task, so the program lasts no longer than the recording.
  std::vector<std::string> names;
  const model::Session::Program program = session.compile([&](model::Trace& model, const ir::Values& inputs) {
    model.tracing.is_inference = true;
    const NamedValues summary = summarize(forward(model, inputs), {}, Purpose::Predict);
    names.clear();
    for (const auto& [name, value] : summary) names.push_back(name);
    return values_in(summary);
  });
  constexpr size_t kWindowsAtOnce = 8;
  const bool batches = speech.inputs.features().positions > 0 && session.structure().fixed_batch() == 0;
  data::SoundWindows windows(speech.recordings.source(row), speech.recordings.rate(), speech.window);
  windows.next();
  const auto next_window = [&] {
    data::Sound window = windows.next();
    while (!window.empty() && is_silent(window)) window = windows.next();
    return window;
  };
  feed::Batch batch;
  Arrays results;
  for (data::Sound next = next_window(); !next.empty();) {
    std::vector<data::Sound> clips;
    while (!next.empty() && clips.size() < (batches ? kWindowsAtOnce : 1))
      clips.push_back(std::exchange(next, next_window()));
    batch.scratch.reset();
    speech.inputs.collate(clips, {}, batch);
    session.run(program, batch.inputs, results);
    NamedArrays summary;
    for (const std::string& name : names) summary.emplace(name, results[summary.size()]);
    for (const std::string& part : read(session, summary)) text += part.empty() || text.empty() ? part : " " + part;
  }
}

std::vector<std::string> Transcriber::transcribe(const Outcome& outcome) const {
  const auto& speech = std::static_pointer_cast<const Context>(outcome.loader.context)->speech;
  std::vector<std::string> texts = read(outcome.session, outcome.results);
  for (size_t i = 0; speech && i < texts.size(); ++i) {
    const int64_t row = outcome.batch.samples[i];
    if (speech->recordings.length(row) > speech->window) read_later_windows(outcome.session, *speech, row, texts[i]);
  }
  return texts;
}

void Transcriber::tally(const Outcome& outcome, Tally& tally) const {
  const data::RowText& truth_at = std::static_pointer_cast<const Context>(outcome.loader.context)->truth;
  const auto compared = hears_ ? as_spoken : with_plain_spaces;
  const std::vector<std::string> texts = transcribe(outcome);
  tally.sums.resize(4);
  for (size_t i = 0; i < texts.size(); ++i) {
    const int64_t sample = outcome.batch.samples[i];
    const std::string truth = truth_at(sample);
    const TextErrors errors = TextErrors::between(compared(truth), compared(texts[i]));
    const std::array counts{errors.wrong_words, errors.words, errors.wrong_characters, errors.characters};
    for (size_t k = 0; k < counts.size(); ++k) tally.sums[k] += static_cast<double>(counts[k]);
    if (tally.gallery == nullptr) continue;
    tally.gallery->remark = "The transcripts with the most wrong characters, if any are wrong.";
    if (errors.wrong_characters == 0) continue;
    tally.gallery->offer(sample, static_cast<double>(errors.wrong_characters), [&] {
      Exhibit exhibit(outcome.loader, sample);
      for (const data::Column& column : outcome.loader.table.columns) {
        const auto* own = column.as<data::Images>();
        if (const auto images = own != nullptr ? *own : data::images_named_in(column, outcome.loader.table.source))
          exhibit.add("picture", images->at(sample));
      }
      return exhibit.add("truth", truth).add("transcript", texts[i]);
    });
  }
}

// All errors over all words: a mean of each sample's rate would give short ones too much weight.
void Transcriber::score(const Tally& tally, Score& score) const {
  score.metrics = {{"wer", tally.sums[0] / std::max(tally.sums[1], 1.0)},
                   {"cer", tally.sums[2] / std::max(tally.sums[3], 1.0)}};
  score.main_metric = hears_ ? "wer" : "cer";
  score.lower_is_better = true;
  score.baseline_name = "an empty transcript";
  score.baseline = {{"wer", 1}, {"cer", 1}};
}

std::vector<Answer::Fields> Transcriber::decode(const Outcome& outcome) const {
  std::vector<Answer::Fields> answers;
  for (std::string& text : transcribe(outcome)) answers.push_back({{"text", {std::move(text)}}});
  return answers;
}

}  // namespace burnish::tasks
