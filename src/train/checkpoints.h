#pragma once

#include "checkpoint/folder.h"
#include "train/fingerprint.h"
#include "train/pacer.h"
#include "train/state_file.h"

namespace burnish::train {

/// A run's scores, its best weights and its last step, which are saved with the trainer's state.
struct Progress {
  TrainResult result;
  Arrays best;  // early stopping's copy of the weights that train
  std::optional<StepReport> last_step;
  Pace pace;
};

/// Saves a run and resumes it. Every replica has one, and the first alone touches the folder.
class Checkpoints {
 public:
  /// Takes the folder, and reads its newest checkpoint if the options say to resume. Rejects a folder that has some if
  /// they do not.
  Checkpoints(const TrainOptions& options, distributed::Group& replicas);

  /// The version of the checkpoint to resume from, or else of those that will be written.
  int version() const;

  /// True until the checkpoint to resume from has been restored.
  bool resumes() const { return !saved_.metadata.empty(); }

  EarlierChoices earlier_choices() const;

  /// An entry of that checkpoint's fingerprint. Absent if there is none.
  std::optional<std::string> saved(const std::string& key) const;

  /// Rejects a checkpoint that is from another run, or from past this one's last step. `fingerprint` is this run's, as
  /// that checkpoint's version has it.
  void require_resumable(const Setup& setup, Fingerprint& fingerprint, int64_t steps);

  /// Puts what was read into the trainer. Absent if there was nothing to resume.
  std::optional<Progress> restore(Trainer& trainer);

  /// A failure to write is noted, and is no reason to lose the run. False if there was one.
  bool save(const Trainer& trainer, const Progress& progress, const Fingerprint& fingerprint);

 private:
  void open();

  const TrainOptions& options_;
  distributed::Group& replicas_;
  std::optional<checkpoint::Folder> folder_;
  std::string path_;
  checkpoint::Safetensors saved_;  // until it is restored
};

}  // namespace burnish::train
