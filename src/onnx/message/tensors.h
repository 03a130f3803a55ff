#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnx/message/external_data.h"

namespace onnx {
class GraphProto;
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace burnish::importer {

/// Rejects an unknown element type, and too many axes.
Type dense_type_of(const onnx::SparseTensorProto& tensor);

/// A tensor's elements, from whichever field holds them. `raw` stands for its `raw_data`.
/// Rejects a tensor whose data does not match its shape.
Array read_tensor(const onnx::TensorProto& tensor, std::span<const std::byte> raw, ExternalData& external);
Array read_tensor(const onnx::TensorProto& tensor, ExternalData& external);
Array read_dense(const onnx::SparseTensorProto& tensor, ExternalData& external);

/// The bytes that `raw_data` holds for an array: those in memory, but with the types narrower than a byte packed.
Array raw_bytes(const Array& array);

/// Leaves the name, type and shape.
void clear_data(onnx::TensorProto& tensor);
void store_inline(const Array& array, onnx::TensorProto& tensor);

struct StoredWeight {
  onnx::TensorProto* tensor;
  std::string name;
};

/// The numeric initializers of a graph and its subgraphs, and their Constant nodes that hold floats and have an axis.
std::vector<StoredWeight> stored_weights(onnx::GraphProto& graph);

}  // namespace burnish::importer
