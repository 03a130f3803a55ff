#pragma once

#include <vector>

#include "checkpoint/safetensors.h"

namespace burnish::checkpoint {

/// The tensors of a checkpoint in any known format. They may lie in a mapped file, so they are read-only.
struct Source {
  std::string path;  // of the checkpoint itself, where a folder was given
  NamedArrays arrays;

  /// Other names for arrays, as an ONNX file's weights have.
  std::map<std::string, std::string> aliases;

  std::vector<std::string> warnings;

  /// Its weights lie as a graph reads them, and not as a framework's modules keep them.
  bool is_onnx = false;

  /// Finds an array by its name or alias, with or without the endings that TensorFlow adds. Null if there is none.
  const NamedArrays::value_type* find(const std::string& name) const;
};

/// Reads safetensors (one file, or shards and their index), .npz, ONNX, or a TensorFlow checkpoint; or a folder that
/// holds one of them, or a training run's checkpoints. With `only`, arrays that `find` would not give for that name may
/// be left out, unverified.
Source read_source(const std::string& path, const std::string& only = {});

}  // namespace burnish::checkpoint
