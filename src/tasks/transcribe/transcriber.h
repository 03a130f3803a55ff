#pragma once

#include "feed/audio_inputs.h"
#include "tasks/job.h"

// What the two ways to transcribe share: a decoder, and CTC.
namespace burnish::tasks {

/// The column of transcripts, where its name says that it is one. Null if there is none.
const data::Column* named_transcripts(const data::Table& table);

/// The same, or one of `targets`, or the only column of text that names no files.
const data::Column* transcripts_in(const data::Table& table, const feed::Columns& targets);

/// True for a model that takes [N,C,H,W].
bool reads_pictures(const importer::ModelFile& file);

class Transcriber : public Task {
 public:
  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const final;
  void tally(const Outcome& outcome, Tally& tally) const final;
  void score(const Tally& tally, Score& score) const final;
  std::vector<Answer::Fields> decode(const Outcome& outcome) const final;

 protected:
  /// A table's recordings. One that is longer than the window is transcribed a window at a time.
  struct Speech {
    feed::AudioInputs inputs;
    feed::Recordings recordings;
    int64_t window;
  };

  /// A table's inputs, with no targets yet.
  struct Utterances {
    feed::Loader loader;
    std::optional<Speech> speech;  // absent for pictures

    /// The length of a sample's input, where that is free: its positions of sound, or its width.
    std::function<int64_t(int64_t row)> length_of;

    /// True for a recording that is too long to take the loss of.
    bool is_long(int64_t row) const { return speech && speech->recordings.length(row) > speech->window; }
  };

  /// Makes the transcripts the job's target.
  explicit Transcriber(Job& job);

  /// The same as `load` gives, without the targets and the notes.
  Utterances examples_for(Job& job) const;

  bool hears() const { return hears_; }

  virtual Utterances load_pictures(const data::Table& table, const feed::Request& request,
                                   feed::InputRecipe& recipe) const = 0;

  virtual void add_targets(Utterances& utterances, const data::Column& transcripts, Purpose purpose,
                           const feed::Request& request) const = 0;

  /// A text for each row of what `summarize` gave.
  virtual std::vector<std::string> read(const model::Session& session, const NamedArrays& summary) const = 0;

 private:
  struct Context {
    std::optional<Speech> speech;
    data::RowText truth;
  };

  Utterances load_utterances(const data::Table& table, const feed::Request& request, feed::InputRecipe& recipe) const;
  std::vector<std::string> transcribe(const Outcome& outcome) const;
  void read_later_windows(const model::Session& session, const Speech& speech, int64_t row, std::string& text) const;

  bool hears_;
};

std::unique_ptr<Task> make_decoder_transcriber(Job& job);
std::unique_ptr<Task> make_ctc_transcriber(Job& job);

}  // namespace burnish::tasks
