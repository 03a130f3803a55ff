#pragma once

#include "burnish/tensor.h"

namespace burnish {

/// Named arrays with a row for each sample. Copies share them.
class BURNISH_API Dataset {
 public:
  /// Reads a .npz, .npy, IDX, CSV, TSV or JSON Lines file, or several joined by commas.
  /// Arrays that are stored uncompressed are mapped, not read.
  static Dataset load(const std::string& path);

  /// Shares the tensors' memory.
  explicit Dataset(const TensorMap& arrays);

  /// The arrays of numbers, as they are stored.
  TensorMap arrays() const;

 private:
  friend struct detail::Access;
  struct State;
  explicit Dataset(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Writes a NumPy .npz file, atomically. A dtype that NumPy lacks is widened to one that it has.
BURNISH_API void save_npz(const std::string& path, const TensorMap& arrays);

/// Throws an InputError if a file cannot be written at `path`, and leaves nothing there. Call it before long work.
BURNISH_API void require_writable(const std::string& path);

}  // namespace burnish
