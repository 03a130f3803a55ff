#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/tracing.h"

namespace burnish::importer {

/// An input or output as the file declares it.
struct Port {
  std::string name;
  DType dtype = DType::Float32;

  /// -1 where a length is free. Absent where even the rank is.
  std::optional<Shape> shape;

  /// The name of each free length, where it has one.
  std::vector<std::string> axis_names;
};

/// A tensor stored in the file.
struct WeightInfo {
  std::string name;
  Type type;
  bool trains = false;

  /// Why it does or does not train, such as "filters of a Conv" or "running mean".
  std::string reason;

  /// A bias, or a norm's scale: spared by weight decay.
  bool is_bias_or_norm = false;

  /// Its rows are looked up, as an embedding's are.
  bool is_table = false;

  /// The running mean or variance of a batch norm.
  bool is_running_statistic = false;

  /// A readable name from the layer that uses it. Empty where its own name is readable, or it belongs to no layer.
  std::string alias;

  const std::string& shown_name() const { return alias.empty() ? name : alias; }
};

/// How a trace differs from running the file as it is.
struct Tracing {
  /// Random operators draw with this uint64 scalar. With none, every run draws the same numbers.
  ir::Value random_key;

  /// If not empty, the trace gives the tensors of these names, and leaves out every node that they do not need.
  std::vector<std::string> outputs;

  /// If not zero: the batch size that the file fixes, and that the inputs need not have. See widening.h.
  int64_t widen_from = 0;

  /// If set, batch norms whose running statistics are not constants use the batch's own. Each adds a zero to this list,
  /// whose gradient for a running statistic is the amount to take off it.
  ir::Values* statistics = nullptr;

  /// If set, Dropout does nothing and batch norms use their running statistics, even if exported in training mode.
  bool is_inference = false;
};

/// A model's `metadata_props`.
using Metadata = std::map<std::string, std::string>;

class Editor;
struct GraphDef;
struct ParsedModel;

struct OperatorCount {
  std::string name;  // with its domain, unless that is the default one
  int64_t count = 0;
  bool supported = true;
};

/// An ONNX file's graph and metadata. It holds no weight bytes and never changes, so threads may share it.
class ModelFile {
 public:
  struct Loaded {
    std::shared_ptr<const ModelFile> file;
    Arrays weights;  // in the order of `weights()`; those from a large side file are mapped read-only
  };

  /// Both reject what is not a well-formed ONNX model. Unsupported operators are left to `require_supported`.
  static Loaded load(const std::string& path);
  static Loaded parse(std::span<const std::byte> bytes, const std::string& name_in_messages);

  ~ModelFile();

  const std::string& name() const;
  int64_t opset() const;
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::vector<WeightInfo>& weights() const;
  const std::vector<OperatorCount>& operators() const;

  /// The main graph, with its functions inlined and its nodes in order.
  const GraphDef& graph() const;

  const Metadata& metadata() const;

  /// The files that weights were read from, beside the model's own.
  const std::vector<std::string>& side_files() const;

  /// The labels of a scikit-learn classifier, which are part of its graph.
  const std::vector<std::string>& classes() const;

  /// Tells graphs apart by their operators and wiring. Checkpoints store it, so it must never change.
  uint64_t graph_checksum() const;

  /// The tensor that a loss is taken of: the first output of floating-point numbers that depends on an input, or else
  /// the scores that a last ArgMax chooses from, or else the first output.
  const std::string& prediction() const;

  /// Null if no output has this name.
  const Port* output_named(std::string_view name) const;

  /// Rejects a model with unsupported operators, and lists them all.
  void require_supported() const;

  /// Builds the outputs. `weights` follows `weights()`: parameters for those that train, and constants for the rest.
  ir::Values trace(const ir::Values& inputs, const ir::Values& weights, ir::Reader& reader,
                   const Tracing& tracing = {}) const;

  /// A copy with the changes that `change` makes. Weights keep their names, but not their positions.
  Loaded edited(const Arrays& weights, const std::function<void(Editor&)>& change) const;

  /// Writes the file as it was loaded, with these weights and this metadata, atomically.
  void save(const std::string& path, const Arrays& weights, const Metadata& metadata) const;

 private:
  struct Contents;
  static Loaded read(std::span<const std::byte> bytes, const std::string& name, bool is_mapped_file);
  static Loaded from(ParsedModel parsed, const std::string& name);
  explicit ModelFile(std::unique_ptr<Contents> contents);
  std::unique_ptr<Contents> contents_;
};

}  // namespace burnish::importer
