#pragma once

#include "burnish/dataset_options.h"
#include "burnish/tensor.h"

struct ArrowArrayStream;

namespace burnish {

/// Columns of text by name: texts to tokenize, labels, or the paths of images.
using TextMap = std::map<std::string, std::vector<std::string>>;

/// Named arrays with a row for each sample. Copies share them.
class BURNISH_API Dataset {
 public:
  /// Reads a .npz, .npy, IDX, CSV, TSV, JSON Lines, Parquet or Arrow file, or several joined by commas; or plain text;
  /// or a folder of images. The rows stay on disk until they are needed, so the files must not change while this is in
  /// use.
  static Dataset load(const std::string& path, const DatasetOptions& options = {});

  /// Shares the tensors' memory.
  explicit Dataset(const TensorMap& arrays, const DatasetOptions& options = {});

  static Dataset of(const TensorMap& arrays, const TextMap& texts, const DatasetOptions& options = {});

  /// Copies a table from Arrow's C stream interface, and releases the stream.
  static Dataset from_arrow(ArrowArrayStream& stream, const DatasetOptions& options = {});

  /// The arrays of numbers, as they are stored.
  TensorMap arrays() const;

  /// For a folder of images, each row's path within it. Empty for other data.
  std::vector<std::string> files() const;

 private:
  friend struct detail::Access;
  struct State;
  explicit Dataset(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Writes a NumPy .npz file, atomically. A dtype that NumPy lacks is widened to one that it has.
BURNISH_API void save_npz(const std::string& path, const TensorMap& arrays);

}  // namespace burnish
