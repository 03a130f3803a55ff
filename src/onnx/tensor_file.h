#pragma once

#include <string>

#include "core/array.h"

namespace burnish::importer {

struct NamedArray {
  std::string name;  // may be empty
  Array array;
};

/// Reads a serialised TensorProto, such as the `input_0.pb` of ONNX's test data.
NamedArray read_tensor_file(const std::string& path);

}  // namespace burnish::importer
