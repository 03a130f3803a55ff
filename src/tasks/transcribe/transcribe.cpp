#include "tasks/seq2seq/encoder_decoder.h"
#include "tasks/transcribe/alphabet.h"
#include "tasks/transcribe/transcriber.h"

// From a recording, or a picture of a line, to its text.
namespace burnish::tasks {
namespace {

std::string recognise_transcribe(Job& job) {
  const importer::ModelFile& file = job.network.file();
  if (feed::token_port(file) != nullptr || job.options.own_loss) return {};
  const char* medium = reads_pictures(file) ? "pictures" : "sound";
  if (has_decoder(job.network))
    return job.options.wants_new_head() ? "" : fmt::format("the model is an encoder of {} with its decoder", medium);
  const bool hears = feed::recordings_for(job.table, feed::Request::of(job.network)).has_value();
  const bool has_transcripts = named_transcripts(job.table) != nullptr &&
                               (job.options.target.empty() || job.target() == named_transcripts(job.table));
  // A classifier that was made from a CTC model often has that one's vocab.json beside it.
  const importer::Port* scores = file.output_named(file.prediction());
  if (scores != nullptr && scores->shape && scores->shape->size() != 3) return {};
  const bool has_alphabet = (hears || reads_pictures(file)) && Alphabet::is_given(job.network);
  if (job.options.wants_new_head())
    return has_transcripts && (hears || has_alphabet) ? fmt::format("the data has {} and its text", medium) : "";
  return has_alphabet ? fmt::format("the model takes {}, and has an alphabet", medium) : "";
}

std::unique_ptr<Task> make_transcribe(Job& job) {
  return has_decoder(job.network) ? make_decoder_transcriber(job) : make_ctc_transcriber(job);
}

}  // namespace

TaskKind transcribe_task() { return {"transcribe", recognise_transcribe, make_transcribe}; }

}  // namespace burnish::tasks
