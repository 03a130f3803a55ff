#pragma once

#include <span>

#include "core/array.h"
#include "data/image/placement.h"

namespace burnish::feed {

/// The numbers of some of a data set's samples.
using Samples = std::span<const int64_t>;

/// A label that counts for nothing, as in PyTorch.
constexpr int64_t kIgnoredLabel = -100;

/// Decides, with a sample's number, how it is augmented.
struct Augmentation {
  uint64_t seed = 0;
  int64_t epoch = 0;
  int64_t last_epoch = 0;  // of the run, or zero if that is not known

  /// The samples that the run trains on, which alone may be mixed into one another. Null for all.
  std::shared_ptr<const std::vector<int64_t>> trained;

  bool operator==(const Augmentation&) const = default;
};

/// Memory that one batch after another reuses: after `reset`, the nth array taken lies where the nth did before.
class Scratch {
 public:
  Scratch() = default;
  Scratch(Scratch&&) = default;
  Scratch& operator=(Scratch&&) = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() = default;

  void reset() { taken_ = 0; }

  /// Uninitialised.
  Array take(const Type& type);

  /// The array itself, if it has the dtype already.
  Array convert(const Array& array, DType dtype);

 private:
  Arrays blocks_;
  size_t taken_ = 0;
};

/// Token sequences, padded to one length. Each array is [sequences, length].
struct Tokens {
  Array ids;     // int64
  Array types;   // int64; absent if all are zero
  Array real;    // float32: 1 for a token, and 0 for padding
  Array labels;  // int64, with kIgnoredLabel for padding; absent if the sequences have none
};

/// An input of token ids whose padding changes no result, so that a step need not compute it.
struct PaddedIds {
  size_t input;
  Array real;  // as `Tokens::real`
};

/// What a step reads: the model's inputs, and the targets of its task.
struct BatchArrays {
  Arrays inputs, targets;
  std::vector<PaddedIds> padded;
};

/// Some samples, collated.
struct Batch : BatchArrays {
  std::vector<int64_t> samples;

  // How the inputs were made, for the targets that must follow them.
  Tokens tokens;
  std::vector<data::Placement> placements;
  std::vector<data::Size> picture_sizes;

  Scratch scratch;
};

}  // namespace burnish::feed
