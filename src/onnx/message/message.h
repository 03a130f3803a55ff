#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "onnx/description.h"

namespace onnx {
class AttributeProto;
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace burnish::importer {

/// The protobuf message of a model, with the data of its weights taken out.
struct Message {
  std::shared_ptr<const onnx::ModelProto> proto;

  /// For each weight, whether it came from a side file.
  std::vector<bool> external;
  std::vector<std::string> side_files;
};

struct ParsedModel {
  Message message;
  ModelDef model;
  Arrays weights;
};

/// If `path` is given, `bytes` must be that file's MappedFile. A large one's pages are given back as they are copied.
ParsedModel read_model(std::span<const std::byte> bytes, const std::optional<std::string>& path);

struct KnownWeight {
  Array value;
  bool is_external = false;
};
using KnownWeights = std::map<const onnx::TensorProto*, KnownWeight>;

/// Reads a message whose weights have been taken out already.
ParsedModel read_edited_model(const std::shared_ptr<onnx::ModelProto>& proto, const KnownWeights& weights,
                              const std::string& path);

/// An attribute of numbers or strings. Any other kind has no value.
Attribute plain_attribute(const onnx::AttributeProto& attribute);

struct SavePaths {
  std::string loaded, saved;
};

/// Weights that came from side files go to one beside the saved model, and so do all large ones if it passes 2 GB.
/// That is named after it, with ".data" and, where that would replace another model's side file, a number.
void write_model(const Message& message, const Arrays& weights, const Metadata& metadata, const SavePaths& paths);

}  // namespace burnish::importer
