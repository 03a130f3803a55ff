#include "onnx/message/tensors.h"

#include <onnx/onnx_pb.h>

#include <bit>
#include <climits>

#include "core/claims.h"
#include "core/errors.h"
#include "graph/indexing.h"
#include "onnx/description.h"
#include "onnx/tensor_file.h"

namespace burnish::importer {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores numbers with their low byte first");

bool is_packed(DType dtype) { return bits_of(dtype) < CHAR_BIT; }

Type type_of(int element_type, const google::protobuf::RepeatedField<int64_t>& lengths) {
  require_few_axes(lengths.size());
  return {dtype_from_onnx(element_type), {lengths.begin(), lengths.end()}};
}

// How the file holds a tensor of this type.
Type stored_type(const Type& type) {
  if (!is_packed(type.dtype)) return type;
  return {DType::UInt8, {ceil_div(type.size() * bits_of(type.dtype), CHAR_BIT)}};
}

Array unpacked(const Array& stored, const Type& type) {
  Array result = Array::uninitialized(type);
  const int bits = bits_of(type.dtype);
  const int sign = kind_of(type.dtype) == Kind::Signed ? 1 << (bits - 1) : 0;
  const auto* from = stored.data<uint8_t>();
  auto* to = result.data<uint8_t>();
  for (size_t i = 0, count = result.size(); i < count; ++i) {
    // A field of six bits may run into the next byte.
    const int pair = from[i * bits / CHAR_BIT] | from[((i + 1) * bits - 1) / CHAR_BIT] << CHAR_BIT;
    const int field = (pair >> (i * bits % CHAR_BIT)) & ((1 << bits) - 1);
    to[i] = (field ^ sign) - sign;
  }
  return result;
}

// A typed field holds each number's bits in the low end of a wider one.
template <class Field>
Array from_field(const Field& field, const Type& type) {
  const size_t width = size_of(real_of(type.dtype));
  if (field.size() * width != type.bytes()) {
    reject("it holds {} numbers, but {} needs {}", field.size(), to_string(type), type.bytes() / width);
  }
  Array result = Array::uninitialized(type);
  for (int i = 0; i < field.size(); ++i) std::memcpy(result.data() + i * width, field.data() + i, width);
  return result;
}

Array from_typed_field(const onnx::TensorProto& tensor, const Type& type) {
  switch (real_of(type.dtype)) {
    case DType::Float32:
      return from_field(tensor.float_data(), type);
    case DType::Float64:
      return from_field(tensor.double_data(), type);
    case DType::Int64:
      return from_field(tensor.int64_data(), type);
    case DType::UInt32:
    case DType::UInt64:
      return from_field(tensor.uint64_data(), type);
    default:
      return from_field(tensor.int32_data(), type);
  }
}

Array read_stored(const onnx::TensorProto& tensor, const Type& type, std::span<const std::byte> raw,
                  ExternalData& external) {
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    return external.read(entries, type);
  }
  if (raw.empty()) return from_typed_field(tensor, type);
  if (raw.size() != type.bytes()) {
    reject("it holds {} bytes, but {} needs {}", raw.size(), to_string(type), type.bytes());
  }
  return Array::borrow(type, raw.data()).copy();
}

bool holds_floats(const onnx::TensorProto& tensor) {
  const int type = tensor.data_type();
  return type == onnx::TensorProto::FLOAT || type == onnx::TensorProto::DOUBLE || type == onnx::TensorProto::FLOAT16 ||
         type == onnx::TensorProto::BFLOAT16;
}

void collect_weights(onnx::GraphProto& graph, std::vector<StoredWeight>& weights) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
    if (tensor.data_type() != onnx::TensorProto::STRING) weights.push_back({&tensor, tensor.name()});
  }
  for (onnx::SparseTensorProto& tensor : *graph.mutable_sparse_initializer()) {
    if (tensor.values().data_type() == onnx::TensorProto::STRING) continue;
    weights.push_back({tensor.mutable_values(), tensor.values().name()});
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    const bool is_constant =
        node.op_type() == "Constant" && node.domain().empty() && node.output_size() == 1 && node.attribute_size() == 1;
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) {
        collect_weights(*attribute.mutable_g(), weights);
      } else if (is_constant && holds_floats(attribute.t()) && attribute.t().dims_size() > 0) {
        weights.push_back({attribute.mutable_t(), node.output(0)});
      }
    }
  }
}

}  // namespace

Type dense_type_of(const onnx::SparseTensorProto& tensor) {
  return type_of(tensor.values().data_type(), tensor.dims());
}

Array read_tensor(const onnx::TensorProto& tensor, std::span<const std::byte> raw, ExternalData& external) {
  const Type type = type_of(tensor.data_type(), tensor.dims());
  if (type.dtype == DType::String) {
    return Array::of_strings({tensor.string_data().begin(), tensor.string_data().end()}).reshaped(type.shape);
  }
  // Unlike the other narrow types, these are not packed in their typed field.
  if (bits_of(type.dtype) == 6 && tensor.int32_data_size() > 0) {
    return unpacked(raw_bytes(from_field(tensor.int32_data(), type)), type);
  }
  Array stored = read_stored(tensor, stored_type(type), raw, external);
  // Kernels count on a bool being 0 or 1.
  if (type.dtype == DType::Bool) return Array({DType::UInt8, type.shape}, stored.storage()).converted(DType::Bool);
  return is_packed(type.dtype) ? unpacked(stored, type) : stored;
}

Array read_tensor(const onnx::TensorProto& tensor, ExternalData& external) {
  return read_tensor(tensor, std::as_bytes(std::span(tensor.raw_data())), external);
}

Array read_dense(const onnx::SparseTensorProto& tensor, ExternalData& external) {
  const Array values = read_tensor(tensor.values(), external);
  const Array indices = read_tensor(tensor.indices(), external);
  if (values.dtype() == DType::String) reject("a sparse tensor cannot hold strings");
  Array dense = Array::zeros(dense_type_of(tensor));
  const Shape lengths = indices.rank() == 1 ? Shape{dense.size()} : dense.shape();
  if (indices.size() != values.size() * std::ssize(lengths)) {
    reject("its indices {} do not match its {} values", to_string(indices.shape()), values.size());
  }
  const size_t width = size_of(values.dtype());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t place = 0;
    for (const int64_t length : lengths)
      place = place * length + ir::checked_index(indices.get<int64_t>(next++), length);
    std::memcpy(dense.data() + place * width, values.data() + i * width, width);
  }
  return dense;
}

Array raw_bytes(const Array& array) {
  if (!is_packed(array.dtype())) return array;
  Array packed = Array::zeros(stored_type(array.type()));
  const int bits = bits_of(array.dtype());
  for (size_t i = 0, count = array.size(); i < count; ++i) {
    const int field = array.data<uint8_t>()[i] & ((1 << bits) - 1);
    const int pair = field << (i * bits % CHAR_BIT);
    packed.data<uint8_t>()[i * bits / CHAR_BIT] |= pair;
    packed.data<uint8_t>()[((i + 1) * bits - 1) / CHAR_BIT] |= pair >> CHAR_BIT;
  }
  return packed;
}

// Clearing a field would keep its memory.
void clear_data(onnx::TensorProto& tensor) {
  tensor.clear_raw_data();
  tensor.clear_float_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  tensor.clear_int64_data();
  tensor.clear_uint64_data();
  tensor.clear_external_data();
  tensor.clear_data_location();
  onnx::TensorProto(tensor).Swap(&tensor);
}

void store_inline(const Array& array, onnx::TensorProto& tensor) {
  clear_data(tensor);
  const Array bytes = raw_bytes(array);
  tensor.mutable_raw_data()->assign(bytes.data<char>(), bytes.bytes());
}

std::vector<StoredWeight> stored_weights(onnx::GraphProto& graph) {
  std::vector<StoredWeight> weights;
  collect_weights(graph, weights);
  return weights;
}

NamedArray read_tensor_file(const std::string& path) {
  const MappedFile file(path);
  const std::span bytes = file.bytes();
  onnx::TensorProto tensor;
  if (bytes.size() > INT_MAX || !tensor.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !tensor.has_data_type()) {
    reject("{}: this is not a serialised ONNX tensor", path);
  }
  try {
    ExternalData external(path);
    return {tensor.name(), read_tensor(tensor, external)};
  } catch (...) {
    ir::rethrow_at(path);
  }
}

}  // namespace burnish::importer
