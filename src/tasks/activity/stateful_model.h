#pragma once

#include "tasks/job.h"
#include "tasks/losses/meaning.h"

namespace burnish::tasks {

/// A model that hears a chunk of sound at a time, gives one score for it, and hands its state on to the next.
class StatefulModel {
 public:
  /// True if its first input may be a waveform, and each other one is a state or the sample rate.
  static bool fits(const importer::ModelFile& file);

  /// Settles the rate and the chunks, in the job's recipe too.
  explicit StatefulModel(Job& job);

  int64_t rate() const { return rate_; }

  /// The new samples in a chunk, and those of the chunk before that are given again in front of them.
  int64_t chunk() const { return chunk_; }
  int64_t context() const { return context_; }

  /// From [samples, chunks, context + chunk] to a logit for each chunk. The state starts at zero.
  ir::Value logits(model::Trace& model, const ir::Value& chunks) const;

 private:
  ir::Values zero_states(int64_t rows) const;

  /// The score, and then the next states.
  ir::Values step(const model::Trace& model, const ir::Value& sound, const ir::Values& states) const;

  std::shared_ptr<const importer::ModelFile> file_;
  std::vector<std::string> outputs_;
  int64_t rate_ = 0, chunk_ = 0, context_ = 0;
  Meaning meaning_ = Meaning::Logits;
};

}  // namespace burnish::tasks
