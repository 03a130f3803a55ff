#pragma once

#include <map>

#include "distributed/group.h"
#include "train/setup.h"

namespace burnish::train {

/// What tells one run from another. Checkpoints store it by these keys, which must therefore never change.
struct Fingerprint {
  enum class Rule : uint8_t {
    Checksum,   // must be the same, and means nothing to a reader
    Same,       // must be the same
    MayChange,  // with a note
  };

  struct Entry {
    std::string words;  // what it is, for a message
    std::string value;
    Rule rule = Rule::Same;
  };

  std::map<std::string, Entry> entries;

  /// The model's graph and weights.
  void add_model(const Setup& setup);

  /// Checksums of the samples, as `name`.inputs and `name`.targets. Version 1 of the format left some out of large
  /// data.
  void add_data(const std::string& name, const feed::Loader& loader, feed::Samples samples, int version);

  /// Rejects processes that differ in anything here.
  void require_same_on(distributed::Group& processes) const;

  /// Sentences about what a checkpoint says otherwise.
  struct Differences {
    std::vector<std::string> fatal;      // the run cannot go on from it
    std::vector<std::string> tolerable;  // such as another learning rate
  };
  Differences compared_with(const std::map<std::string, std::string>& saved) const;
};

/// The key for the checksum of the first values of the weights that train.
inline constexpr const char* kInitialWeights = "model.initial";

/// As that key has it.
std::string checksum_text(const Arrays& arrays);

}  // namespace burnish::train
