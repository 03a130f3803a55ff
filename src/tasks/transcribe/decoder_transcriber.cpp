#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "core/errors.h"
#include "data/text.h"
#include "model/folder.h"
#include "tasks/pipeline.h"
#include "tasks/seq2seq/target_texts.h"
#include "tasks/transcribe/transcriber.h"
#include "tasks/transcribe/whisper_prompt.h"

// Whisper and TrOCR: a decoder writes what the encoder has heard or seen.
namespace burnish::tasks {
namespace {

// A list of tokens that the decoder is kept from choosing. Its name is the same in the recipe and the model's files.
data::TokenIds suppressed_tokens(const Job& job, const std::string& key) {
  const std::string recorded = job.recorded_setting("transcribe", key);
  return token_ids_in(recorded.empty() ? generation_setting(job.network, key)
                                       : data::Setting::parse(recorded, job.network.path + ", its recipe"));
}

class DecoderTranscriber final : public Transcriber {
 public:
  explicit DecoderTranscriber(Job& job)
      : Transcriber(job),
        model_(job),
        whisper_(WhisperPrompt::of(job.network, model_)),
        never_(suppressed_tokens(job, "suppress_tokens")),
        never_first_(suppressed_tokens(job, "begin_suppress_tokens")) {
    if (hears() && job.network.file().inputs().size() > 1)
      reject("{}: an encoder of sound with a mask is not supported beside a decoder", job.network.file().name());
    const Utterances examples = examples_for(job);
    job.take_examples_from(examples.loader);
    settle_language(job, examples);
    settle_leading_space(job);
    if (job.purpose == Purpose::Train) allow_tokens_in_transcripts(job);
  }

  // At a constant rate the last few clips decide what the model says.
  TrainingDefaults training_defaults() const override {
    return {.schedule = "linear", .warmup_share = 0.1, .clip = 1, .batch_size = 8};
  }

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    return model_.forward(model, inputs);
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    return {model_.loss(outputs, targets, purpose)};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose) const override {
    return EncoderDecoder::context_in(outputs);
  }

 private:
  // From the longest of some recordings, since a word or two may sound like any language.
  std::string detect_language(Job& job, const Utterances& examples) const {
    constexpr int64_t kLookedAt = 64, kHeard = 3;
    std::vector<int64_t> rows(std::min(kLookedAt, examples.loader.size()));
    for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = i * examples.loader.size() / std::ssize(rows);
    if (examples.speech)
      std::ranges::stable_sort(rows, std::greater(),
                               [&](int64_t row) { return examples.speech->recordings.length(row); });
    rows.resize(std::min(kHeard, std::ssize(rows)));
    const model::Session session(job.network);
    const auto encoder = session.compile([&](model::Trace& model, const ir::Values& inputs) {
      model.tracing.is_inference = true;
      return values_in(EncoderDecoder::context_in(forward(model, inputs)));
    });
    std::map<std::string, double> totals;
    for (const int64_t row : rows) {
      feed::Batch batch;
      examples.loader.collate({&row, 1}, {}, batch);
      Arrays states;
      session.run(encoder, batch.inputs, states);
      model_.for_each_decoder(session, {{EncoderDecoder::kStatesInput, states[0]}},
                              [&](model::Decoder& decoder, int64_t) {
                                const auto found = whisper_->detect(decoder, 1);
                                for (const auto& [code, probability] : found[0]) totals[code] += probability;
                              });
    }
    return likeliest_language(totals);
  }

  void settle_language(Job& job, const Utterances& examples) {
    language_ = job.table.options.language;
    if (!whisper_ && !language_.empty()) reject("only Whisper is told a language; leave --language out");
    if (!whisper_) return;
    if (language_.empty()) language_ = job.recorded_setting("transcribe", "language");
    if (language_.empty()) language_ = whisper_->is_multilingual() ? whisper_->own_language() : "en";
    detects_each_ = language_.empty() && job.purpose != Purpose::Train;
    if (language_.empty() && job.purpose == Purpose::Predict)
      return note(job.options.notes, "each recording's language is detected, unless --language names it");
    const bool is_detected = language_.empty();
    if (is_detected) language_ = detect_language(job, examples);
    whisper_->require_language(language_);
    note(job.options.notes,
         fmt::format("the language is {}{}", language_,
                     is_detected ? ", by the sound of the longest recordings; --language names another" : ""));
    job.recipe.settings["language"] = language_;
    if (whisper_->is_multilingual()) {
      model::patch_settings(
          job.network, "generation_config.json",
          fmt::format(R"({{"language":{:?},"task":"transcribe","forced_decoder_ids":null}})", "<|" + language_ + "|>"));
    }
  }

  // Whisper learnt its transcripts with a space in front. Trained briefly with none, it drops those between sentences
  // too. A model that was not tuned here is scored without, so that its loss is the one that Transformers gives.
  void settle_leading_space(Job& job) {
    constexpr std::array kWithoutSpaces{"ja", "lo", "my", "th", "yue", "zh"};
    const bool has_one = job.purpose == Purpose::Train ? whisper_ && std::ranges::count(kWithoutSpaces, language_) == 0
                                                       : !job.recorded_setting("transcribe", "leading_space").empty();
    if (!has_one) return;
    lead_ = " ";
    job.recipe.settings["leading_space"] = "true";
  }

  // Whisper's files forbid brackets, colons and an empty transcript, which it could then be taught and never write.
  void allow_tokens_in_transcripts(Job& job) {
    if (never_.empty() && never_first_.empty()) return;
    const data::RowText text_at = job.target()->texts();
    for (int64_t row = 0; row < job.target()->rows(); ++row) {
      const std::string text(data::trimmed(text_at(row)));
      const data::TokenIds ids = model_.tokenizer().encode(text.empty() ? text : lead_ + text);
      std::erase_if(never_, [&](int32_t id) { return std::ranges::count(ids, id) > 0; });
      std::erase(never_first_, ids.empty() ? model_.end_ids()[0] : ids[0]);
    }
    for (const auto& [key, ids] :
         {std::pair("suppress_tokens", never_), std::pair("begin_suppress_tokens", never_first_)}) {
      const std::string list = job.recipe.settings[key] = fmt::format("[{}]", fmt::join(ids, ","));
      model::patch_settings(job.network, "generation_config.json", fmt::format(R"({{"{}":{}}})", key, list));
    }
  }

  Utterances load_pictures(const data::Table& table, const feed::Request& request,
                           feed::InputRecipe& recipe) const override {
    return {feed::load_inputs(table, request, recipe).loader};
  }

  // As in Transformers, Whisper's loss takes in the prompt after the start token.
  void add_targets(Utterances& utterances, const data::Column& transcripts, Purpose purpose,
                   const feed::Request& request) const override {
    const auto frame = [&](int64_t row, const data::TokenIds& text) {
      if (utterances.is_long(row)) return data::TokenIds();
      if (!whisper_) return model_.framed(text);
      data::TokenIds ids = whisper_->tokens(language_);
      ids.insert(ids.end(), text.begin(), text.end());
      ids.push_back(model_.end_ids()[0]);
      return ids;
    };
    model_.add_targets(utterances.loader, read_target_texts(transcripts, model_, frame, purpose, request, lead_));
  }

  std::vector<data::TokenIds> prompts_for(model::Decoder& decoder, int64_t rows) const {
    if (!detects_each_) return std::vector(rows, whisper_ ? whisper_->tokens(language_) : model_.prompt());
    std::vector<data::TokenIds> prompts;
    for (const auto& probabilities : whisper_->detect(decoder, rows))
      prompts.push_back(whisper_->tokens(likeliest_language(probabilities)));
    return prompts;
  }

  std::vector<std::string> read(const model::Session& session, const NamedArrays& summary) const override {
    constexpr int64_t kMostTokens = 1024;  // for a decoder that states no limit
    const auto suppress = [&](size_t, std::span<const int32_t> generated, std::span<float> logits) {
      for (const data::TokenIds* list : {&never_, generated.empty() ? &never_first_ : &never_}) {
        for (const int32_t id : *list) {
          if (id < std::ssize(logits)) logits[id] = -INFINITY;
        }
      }
    };
    const model::Generation generation{.max_tokens = kMostTokens, .end_ids = model_.end_ids(), .adjust = suppress};
    std::vector<std::string> texts;
    model_.for_each_decoder(session, summary, [&](model::Decoder& decoder, int64_t rows) {
      for (data::TokenIds& ids : decoder.generate(prompts_for(decoder, rows), generation)) {
        if (whisper_) std::erase_if(ids, [&](int32_t id) { return whisper_->is_timestamp(id); });
        texts.emplace_back(data::trimmed(model_.tokenizer().decode(ids)));
      }
    });
    return texts;
  }

  EncoderDecoder model_;
  std::optional<WhisperPrompt> whisper_;
  data::TokenIds never_, never_first_;
  std::string language_, lead_;
  bool detects_each_ = false;  // `language_` is then only the loss's
};

}  // namespace

std::unique_ptr<Task> make_decoder_transcriber(Job& job) { return std::make_unique<DecoderTranscriber>(job); }

}  // namespace burnish::tasks
