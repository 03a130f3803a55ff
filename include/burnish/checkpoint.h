#pragma once

#include "burnish/variables.h"

// A checkpoint's path names a safetensors file or the index of its shards, a .npz, an ONNX file, a TensorFlow
// checkpoint's prefix, or a folder that holds one of those. In a training run's folder it means the newest.
namespace burnish {

class Model;

struct VariableInfo {
  std::string name;
  DType dtype = DType::Float32;
  Shape shape;
};

/// The tensors of numbers in a checkpoint, sorted by name. It verifies every checksum.
BURNISH_API std::vector<VariableInfo> list_variables(const std::string& path);

/// A copy of one tensor. The endings ":0" and "/.ATTRIBUTES/VARIABLE_VALUE" make no difference to its name.
BURNISH_API Tensor load_variable(const std::string& path, const std::string& name);

/// Every tensor. Where they can, they stay in the mapped file, which may be replaced or removed but not changed.
BURNISH_API TensorMap load_variables(const std::string& path);

/// Writes a safetensors file, atomically.
BURNISH_API void save_variables(const std::string& path, const TensorMap& tensors);

/// One entry of an assignment map: from a name in the checkpoint to one in the model, or from a scope to a scope.
/// A scope ends with "/" or ".", and "/" alone is the root. docs/checkpoints.md has every form.
struct BURNISH_API Assignment {
  /// `permutation` reorders the checkpoint's axes as NumPy's transpose does. In a scope, it is for tensors of its rank.
  Assignment(std::string from, std::string to, Axes permutation = {});
  Assignment(std::string from, const Variable& to, Axes permutation = {});

  /// To parts of one partitioned variable, each of which gets its slice.
  Assignment(std::string from, const std::vector<Variable>& parts, Axes permutation = {});

  /// From "FROM=TO", or "FROM=TO@3,2,0,1" with a permutation.
  static Assignment parse(const std::string& text);

  std::string from;
  std::vector<std::string> to;
  Axes permutation;
};

/// Applied in the order of `from`; where two entries feed one variable, the later wins. If empty, equal names load.
using AssignmentMap = std::vector<Assignment>;

/// What a warm start did.
struct WarmStart {
  struct Loaded {
    std::string from, to;
  };

  std::string source;  // the checkpoint itself, where a folder was given
  std::vector<Loaded> loaded;
  std::vector<std::string> not_loaded;  // these keep their own values
  std::vector<std::string> unused;      // in the checkpoint
  std::vector<std::string> warnings;
};

/// Gives the variables in a scope values from a checkpoint, on every replica. The map has their full names.
/// Nothing is cast, and nothing changes unless all is well: one InputError lists every fault. Replicas meet here.
BURNISH_API WarmStart init_from_checkpoint(const Scope& scope, const std::string& path, const AssignmentMap& map = {});

/// The same for a model's weights. In an MPI job, process 0 alone reads the checkpoint.
BURNISH_API WarmStart init_from_checkpoint(Model& model, const std::string& path, const AssignmentMap& map = {},
                                           const Strategy& strategy = {});

}  // namespace burnish
