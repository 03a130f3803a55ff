#pragma once

#include <functional>
#include <optional>

#include "checkpoint/safetensors.h"

namespace burnish::checkpoint {

/// Says by its name whether a tensor is needed.
using Wanted = std::function<bool(const std::string&)>;

/// The prefix of the TensorFlow checkpoint that `path` means: the prefix itself, one of its files, a folder's
/// `checkpoint` file, or a folder with such a file or a SavedModel in it.
std::optional<std::string> find_bundle(const std::string& path);

/// The wanted tensors of numbers, with partitioned ones joined. Verifies their checksums, and those of wanted strings.
NamedArrays read_bundle(const std::string& prefix, const Wanted& wanted);

}  // namespace burnish::checkpoint
