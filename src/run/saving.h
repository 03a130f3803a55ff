#pragma once

#include "burnish/training.h"
#include "run/outputs.h"

namespace burnish::run {

/// Writes the model, and copies the tokenizer that it was trained with beside it. `path` may be a folder, which
/// gets every file of a model that was loaded from one.
void save_model(const model::Network& network, const std::string& path);

void save_adapter(const model::Network& network, const std::string& path);

/// How a run ended, which decides what its outputs may replace.
enum class Outcome : uint8_t {
  Finished,
  Interrupted,  // anything but a file that the run read
  Failed,       // nothing
  Worse,        // nothing
};

/// The files of weights that a run writes.
class WeightOutputs {
 public:
  /// Checks them, and the run's log and report. `read` are the files of the run's data.
  WeightOutputs(const TrainOptions& options, const model::Network& network, const Paths& read);

  /// Gives where the first of them went. Where a file has to be spared, the weights go beside it. Where writing fails,
  /// they go to the folder for temporary files, and the failure names that.
  std::string write(const model::Network& network, Outcome outcome) const;

  bool empty() const { return model_.empty() && adapters_.empty(); }

 private:
  std::string path_for(const std::string& path, Outcome outcome) const;
  std::string folder_for(const model::Network& network, Outcome outcome) const;

  std::string model_;
  bool is_whole_folder_ = false;  // `model_` is then a folder like the one that was loaded
  std::string folder_;            // that was named for it, if one was
  Paths adapters_;
  Paths sources_;  // of the weights that the run starts from
};

}  // namespace burnish::run
