#pragma once

#include "onnx/model_file.h"
#include "runtime/function.h"

namespace burnish::train {

/// A model file with values for its weights, and where it runs.
struct Network {
  std::shared_ptr<const importer::ModelFile> file;
  Arrays weights;  // in the order of the file's
  runtime::Target target;

  /// The outputs, with `values` for the weights at `positions` and the others as constants.
  ir::Values trace(const ir::Values& inputs, ir::Reader& reader, const std::vector<size_t>& positions = {},
                   const ir::Values& values = {}, const ir::Value& random_key = {}) const;

  /// A function from inputs to outputs, which shares the weights as they are now.
  runtime::Function inference() const;

  /// The outputs' graph for these inputs, to be looked at. It computes no more than their shapes depend on.
  ir::Values sketch(const Arrays& inputs) const;

  /// The number of rows that the file fixes for its inputs, or zero if it is free.
  int64_t fixed_batch() const;
};

}  // namespace burnish::train
