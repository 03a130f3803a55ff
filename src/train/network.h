#pragma once

#include "onnx/model_file.h"
#include "runtime/function.h"

namespace burnish::train {

/// A weight that is kept equal to another.
struct Tie {
  size_t twin, source;
  Axes order;  // of the source's axes in the twin
};

/// A model file with values for its weights, and where it runs.
struct Network {
  std::shared_ptr<const importer::ModelFile> file;
  Arrays weights;  // in the order of the file's
  runtime::Target target;

  /// The tensor that a loss is taken of, if that is not the file's own prediction.
  std::string loss_at;

  /// The file fixes its batch size, but has been seen to compute the same at another.
  bool is_widened = false;

  std::vector<Tie> ties;

  /// The outputs, with `values` for the weights at `positions` and the others as constants.
  ir::Values trace(const ir::Values& inputs, ir::Reader& reader, const std::vector<size_t>& positions = {},
                   const ir::Values& values = {}, importer::Tracing tracing = {}) const;

  /// The same, but only the tensor that a loss is taken of.
  ir::Value predict(const ir::Values& inputs, ir::Reader& reader, const std::vector<size_t>& positions = {},
                    const ir::Values& values = {}, importer::Tracing tracing = {}) const;

  const std::string& prediction_name() const;

  /// A function from inputs to outputs, which shares the weights as they are now.
  runtime::Function inference() const;

  /// The prediction's graph for these inputs, to be looked at, and then the weights at `positions` as its parameters.
  /// It computes no more than the shapes depend on.
  ir::Values sketch_prediction(const Arrays& inputs, const std::vector<size_t>& positions = {}) const;

  /// The number of rows that must be fed at once, or zero if it is free.
  int64_t fixed_batch() const;

  /// A copy of the file with changes, on the same target.
  Network edited(const std::function<void(importer::Editor&)>& change) const;

  /// Absent if no weight has this name.
  std::optional<size_t> position_of(std::string_view name) const;
};

}  // namespace burnish::train
