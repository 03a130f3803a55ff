#pragma once

#include <map>

#include "train/task.h"

namespace burnish::train {

/// What tells one run from another, by keys that checkpoints store and that must therefore never change.
using Facts = std::map<std::string, std::string>;

/// The model and the options, with the data's size. Call these before the task gives up its learner.
Facts facts_of(Task& task);

/// Adds checksums of the data: of every row, or of evenly spaced ones where there are very many.
void add_data_checksums(Task& task, Facts& facts);

/// Rejects processes whose models, options or numbers of rows differ.
void require_same_run(Task& task, distributed::Group& processes);

/// The key for the checksum of the first values of the weights that train.
inline constexpr const char* kInitialWeights = "model.initial";

/// As that key has it.
std::string checksum_text(const Arrays& arrays);

/// Sentences about what a checkpoint's facts say otherwise than this run's.
struct Differences {
  std::vector<std::string> fatal;      // the run cannot go on from it
  std::vector<std::string> tolerable;  // such as another learning rate
};
Differences compare(const Facts& saved, const Facts& now);

}  // namespace burnish::train
