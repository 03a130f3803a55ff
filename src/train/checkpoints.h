#pragma once

#include "checkpoint/folder.h"
#include "distributed/group.h"
#include "train/run_facts.h"

namespace burnish::train {

/// What a run has come to, beside what its step holds.
struct Standing {
  TrainResult result;
  Arrays best;  // early stopping's copy of the weights that train
};

/// Saves a run and resumes it. Every replica makes the same calls, and the first alone touches the folder.
/// docs/checkpoints.md gives the format.
class Checkpoints {
 public:
  /// Takes the folder, and reads its newest checkpoint if the options say to resume. Rejects one from another run, and
  /// a folder that has some if they do not. Call it before the task gives up its learner.
  Checkpoints(Task& task, distributed::Group& replicas);

  /// Puts what was read into a prepared step. Absent if there was nothing to resume.
  std::optional<Standing> restore(Step& step);

  /// A failure to write is noted, and is no reason to lose the run, unless the run is being stopped.
  void save(const Step& step, const Standing& standing);

 private:
  void open();
  void require_resumable(const std::string& path) const;
  std::vector<std::string> weight_faults() const;
  Arrays saved_arrays(const std::string& kind) const;

  const TrainOptions& options_;
  const TrainPlan& plan_;
  distributed::Group& replicas_;
  std::vector<std::string> names_;  // of the weights that train
  Types types_;
  std::vector<std::string> slots_;  // the names of the optimizer's state
  Facts facts_;
  std::optional<checkpoint::Folder> folder_;
  checkpoint::Safetensors saved_;  // until it is restored
};

}  // namespace burnish::train
