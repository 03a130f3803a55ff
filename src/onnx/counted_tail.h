#pragma once

#include "onnx/description.h"

namespace burnish::importer {

/// A model that is cut in two. The tail is the part whose shapes follow from a count of what the data holds, such as
/// the boxes that NMS keeps.
struct CountedTail {
  /// The tail takes the model's inputs and then the head's outputs, and gives the model's outputs.
  GraphDef head, tail;
  int slots = 0;

  /// The tail has layers with weights, or control flow, as a two-stage detector's has.
  bool has_layers = false;

  /// Absent if the model counts nothing, or cannot be cut there.
  static std::optional<CountedTail> of(const ModelFile& file);

  /// Traces either part, as ModelFile::trace does the whole.
  ir::Values trace(const GraphDef& part, const ir::Values& inputs, const ir::Values& weights, ir::Reader& reader) const;
};

}  // namespace burnish::importer
