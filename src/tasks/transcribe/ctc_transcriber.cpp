#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/ctc.h"
#include "ops/softmax.h"
#include "tasks/losses/criteria.h"
#include "tasks/losses/meaning.h"
#include "tasks/seq2seq/target_texts.h"
#include "tasks/transcribe/new_alphabet.h"
#include "tasks/transcribe/text_lines.h"
#include "tasks/transcribe/transcriber.h"

// wav2vec2 and recognisers of lines: the model scores every symbol at each frame.
namespace burnish::tasks {
namespace {

// How many frames the model gives for an input's length. Any stack of strided windows has this form.
struct FrameCount {
  int64_t stride = 1, offset = 0;

  int64_t of(int64_t length) const { return std::max<int64_t>(length + offset, 0) / stride; }
};

// The length is along `axis` of the first input that is no mask. Only shapes are traced.
FrameCount count_frames(Job& job, int64_t axis, int64_t length) {
  const Arrays example = job.example(job.example_samples());
  const auto frames_for = [&](int64_t wanted) {
    Arrays inputs;
    for (const Array& input : example) {
      Type type = input.type();
      type.shape[type.rank() == 2 ? 1 : normalize_axis(axis, type.rank())] = wanted;
      inputs.push_back(Array::zeros(type));
    }
    const auto body = [&](model::Trace& model, const ir::Values& given) {
      return model.tensors(job.recipe.outputs, given);
    };
    return model::sketch(job.network, body, inputs).results[0].dim(1);
  };
  const int64_t frames = frames_for(length);
  const int64_t gained = frames_for(2 * length) - frames;
  if (gained <= 0) return {INT32_MAX, frames * INT32_MAX};
  // The shortest input that gives so many frames, by bisection.
  const auto shortest_for = [&](int64_t count, int64_t low, int64_t high) {
    while (low + 1 < high) {
      const int64_t middle = (low + high) / 2;
      (frames_for(middle) >= count ? high : low) = middle;
    }
    return high;
  };
  const int64_t reach = 2 * length / gained + 1;
  const int64_t first = shortest_for(frames + 1, length, length + reach);
  const int64_t stride =
      length % gained == 0 ? length / gained : shortest_for(frames + 2, first, first + reach) - first;
  return {stride, (frames + 1) * stride - first};
}

// Equal neighbours need a blank between them.
int64_t frames_needed(const data::TokenIds& labels) {
  int64_t frames = std::ssize(labels);
  for (size_t i = 1; i < labels.size(); ++i) frames += labels[i] == labels[i - 1] ? 1 : 0;
  return frames;
}

Array numbers_for(feed::Batch& batch, const std::function<int64_t(int64_t sample)>& number) {
  Array numbers = batch.scratch.take({DType::Int64, {std::ssize(batch.samples)}});
  std::ranges::transform(batch.samples, numbers.data<int64_t>(), number);
  return numbers;
}

class CtcTranscriber final : public Transcriber {
 public:
  explicit CtcTranscriber(Job& job) : Transcriber(job) {
    const TaskOptions& options = job.options;
    job.recipe.loss = criterion_for("transcribe", options.loss.empty() ? "ctc" : options.loss).name;
    if (options.own_loss || options.label_smoothing != 0 || !options.class_weights.empty() || options.balance_classes)
      reject("CTC takes no other loss, smoothing or class weights; leave them out");
    if (!job.table.options.language.empty()) reject("only Whisper is told a language; leave --language out");
    const Utterances examples = examples_for(job);
    job.take_examples_from(examples.loader);
    if (job.output().rank() != 3) {
      reject("{}: it gives {}, where CTC needs scores for each frame, as [N,frames,symbols]", job.network.file().name(),
             job.output_shape());
    }
    settle_alphabet(job);
    outputs_ = job.recipe.outputs;
    meaning_ = meaning_of(job.output());
    if (examples.speech) mask_input_ = examples.speech->inputs.mask_position();
    const bool is_fixed = !examples.loader.length_of;
    if (is_fixed) frames_ = {INT32_MAX, job.output().dim(1) * INT32_MAX};
    if (is_fixed || (job.purpose == Purpose::Predict && !mask_input_)) return;
    // A length with many factors is a multiple of most strides.
    const bool is_waveform =
        examples.speech && examples.speech->inputs.features().kind == data::AudioFeatures::Kind::Waveform;
    frames_ = count_frames(job, !examples.speech || is_waveform ? -1 : 1, is_waveform ? 19200 : 480);
  }

  TrainingDefaults training_defaults() const override {
    constexpr double kNewLayerFactor = 30;
    TrainingDefaults defaults{.new_weights = new_weights_, .clip = 1, .batch_size = 8};
    for (const std::string& name : new_weights_) defaults.rate_factors[name] = kNewLayerFactor;
    return defaults;
  }

  // With a mask, the frames past a clip's end are padding.
  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    NamedValues outputs{{"output", output_of(model, outputs_, inputs)}};
    if (mask_input_ && model.tracing.is_inference) {
      const ir::Value lengths = ir::sum(ir::convert(inputs[*mask_input_], DType::Int64), {1}, true);
      outputs["frames"] = (lengths + static_cast<double>(frames_.offset)) / static_cast<double>(frames_.stride);
    }
    return outputs;
  }

  // PyTorch's mean: each sample's loss over the length of its target, and then the mean of those.
  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const ir::Value logits = as_class_logits(at_least_float32(outputs.at("output")), meaning_);
    const ir::Value counts = ir::greater(targets.at("frames"), 0);
    const ir::Value frames = ir::minimum(targets.at("frames"), static_cast<double>(logits.dim(1)));
    const ir::Value each =
        ir::ctc(ir::log_softmax(logits, -1), targets.at("labels"), frames, targets.at("lengths"), alphabet_->blank());
    return {{"ctc", ir::sum(each / ir::convert(ir::maximum(targets.at("lengths"), 1), each.dtype())),
             ir::sum(ir::convert(counts, each.dtype())), 1}};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose) const override {
    const ir::Value best = ir::argmax(outputs.at("output"), -1);
    if (!outputs.contains("frames")) return {{"best", best}};
    return {{"best", ir::select(ir::less(ir::iota(best.dim(1)), outputs.at("frames")), best, alphabet_->blank())}};
  }

 private:
  void settle_alphabet(Job& job) {
    const bool is_new = job.options.wants_new_head();
    if (is_new) {
      std::tie(alphabet_, new_weights_) = adopt_new_alphabet(job, hears());
    } else if (Alphabet::is_given(job.network)) {
      alphabet_ = Alphabet::of(job.network, job.output().dim(2));
    } else {
      reject(
          "{}: it has no alphabet; put its vocab.json beside it, name the folder that has its decoder, or train a new "
          "one with --classes auto",
          job.network.file().name());
    }
    alphabet_->record(job, is_new);
  }

  Utterances load_pictures(const data::Table& table, const feed::Request& request,
                           feed::InputRecipe& recipe) const override {
    TextLines lines = TextLines::load(table, request, recipe);
    return {.loader = std::move(lines.loader), .length_of = lines.width_of};
  }

  // To score, a row that can have no loss is left out of that, and still counts in the error rates.
  void add_targets(Utterances& utterances, const data::Column& transcripts, Purpose purpose,
                   const feed::Request& request) const override {
    const auto frames_of = [count = frames_, length_of = utterances.length_of](int64_t row) {
      return count.of(length_of(row));
    };
    const data::RowText text_at = transcripts.texts();
    feed::Loader& loader = utterances.loader;
    MissingCharacters missing, dropped;
    std::vector<std::string> crowded;
    const auto counts = std::make_shared<std::vector<bool>>();
    feed::Sequences::Writer writer;
    for (int64_t row = 0; row < transcripts.rows(); ++row) {
      const Alphabet::Spelling spelling = alphabet_->spell(text_at(row), hears());
      for (const char32_t character : spelling.missing) missing.add(character, row);
      for (const char32_t character : spelling.dropped) dropped.add(character, row);
      const bool fits = frames_needed(spelling.labels) <= frames_of(row);
      if (!fits) {
        crowded.push_back(
            fmt::format("{} ({} frames for {} symbols)",
                        loader.file_of ? fmt::format("{:?}", loader.file_of(row)) : transcripts.place_of(row),
                        frames_of(row), frames_needed(spelling.labels)));
      }
      counts->push_back(fits && spelling.missing.empty() && !utterances.is_long(row));
      writer.add({counts->back() ? spelling.labels : data::TokenIds()});
    }
    const auto object = [&](const std::string& fault, std::string_view way_out) {
      if (purpose == Purpose::Train) reject("{}: {}; {}", transcripts.place, fault, way_out);
      note(request.notes, fmt::format("warning: {}: {}; such rows count in the error rates but not in the loss",
                                      transcripts.place, fault));
    };
    if (!missing.empty())
      object("the model's alphabet lacks " + missing.listed(transcripts),
             "spell them out, or give it the transcripts' alphabet with --classes auto");
    if (!crowded.empty()) {
      constexpr size_t kShown = 8;
      object(fmt::format("{} of the samples are too short for their text: {}", crowded.size(),
                         fmt::join(std::span(crowded).first(std::min(kShown, crowded.size())), ", ")),
             "correct the transcripts, or leave those out");
    }
    if (!dropped.empty())
      note(request.notes, fmt::format("{}: the alphabet lacks the punctuation {}, which is left out", transcripts.place,
                                      dropped.listed(transcripts)));
    add_labels(loader, writer.finish());
    // A line's padding must learn to give blanks, since it is decoded too. A clip's is not.
    loader.add_target("frames", [frames_of, counts, pads = !hears()](feed::Batch& batch) {
      return numbers_for(batch, [&](int64_t row) { return !(*counts)[row] ? 0 : pads ? INT32_MAX : frames_of(row); });
    });
  }

  static void add_labels(feed::Loader& loader, const feed::Sequences& sequences) {
    constexpr int64_t kFewestLabels = 32;  // they cost little, and each width compiles a plan
    loader.add_target("labels", [sequences](feed::Batch& batch) {
      int64_t width = kFewestLabels;
      for (const int64_t sample : batch.samples) {
        while (width < sequences.length_of(sample)) width *= 4;
      }
      Array labels = batch.scratch.take({DType::Int64, {std::ssize(batch.samples), width}});
      std::fill_n(labels.data<int64_t>(), labels.size(), 0);
      for (size_t i = 0; i < batch.samples.size(); ++i)
        std::ranges::copy(sequences.at(batch.samples[i]).ids, labels.data<int64_t>() + i * width);
      return labels;
    });
    loader.add_target("lengths", [sequences](feed::Batch& batch) {
      return numbers_for(batch, [&](int64_t sample) { return sequences.length_of(sample); });
    });
  }

  std::vector<std::string> read(const model::Session&, const NamedArrays& summary) const override {
    const Array& best = summary.at("best");
    std::vector<std::string> texts;
    for (int64_t first = 0; first < best.size(); first += best.shape()[1])
      texts.push_back(alphabet_->read(std::span(best.data<int64_t>() + first, best.shape()[1])));
    return texts;
  }

  std::optional<Alphabet> alphabet_;
  std::vector<std::string> outputs_, new_weights_;
  Meaning meaning_ = Meaning::Logits;
  std::optional<size_t> mask_input_;
  FrameCount frames_;
};

}  // namespace

std::unique_ptr<Task> make_ctc_transcriber(Job& job) { return std::make_unique<CtcTranscriber>(job); }

}  // namespace burnish::tasks
