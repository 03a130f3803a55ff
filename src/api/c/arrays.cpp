#include <cstring>

#include "api/c/boundary.h"
#include "api/c/handles.h"
#include "core/dtype.h"
#include "core/shape.h"

using namespace burnish;
using c::given;
using Entry = burnish_arrays::Entry;

namespace {

DType dtype_named(std::string_view name) {
  for (int code = 0; code <= static_cast<int>(DType::Float6E3M2); ++code) {
    if (name_of(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  reject("'{}' is not a dtype; give NumPy's name for one, such as float32 or int64", name);
}

Shape shape_from(int rank, const int64_t* lengths) {
  if (rank < 0) reject("the rank cannot be {}", rank);
  return rank == 0 ? Shape() : Shape(given(lengths, "shape"), lengths + rank);
}

void require_size(std::string_view name, const Type& type, const void* elements, size_t bytes) {
  if (bytes > 0) given(elements, "elements");
  if (bytes != type.bytes()) {
    reject("the array '{}' takes {} bytes as {}, but {} were given", name, type.bytes(), to_string(type), bytes);
  }
}

// Any other byte than 0 and 1 in a bool would be undefined behaviour in the kernels.
Tensor copy_of(const void* elements, const Type& type) {
  if (type.dtype != DType::Bool) return Tensor::copy(elements, type.shape, type.dtype);
  const Tensor truths = Tensor::copy(elements, type.shape, DType::UInt8).astype(DType::Bool);
  compute({truths});
  return truths;
}

}  // namespace

Entry Entry::of(std::string name, const Tensor& tensor) {
  return {std::move(name), tensor.dtype(), tensor.shape(), tensor};
}

const Tensor& Entry::contents() const {
  if (!tensor) reject("'{}' only describes an input or an output; give it elements with burnish_arrays_set", name);
  return *tensor;
}

burnish_arrays burnish_arrays::of(const TensorMap& tensors) {
  burnish_arrays arrays;
  for (const auto& [name, tensor] : tensors) arrays.entries.push_back(Entry::of(name, tensor));
  return arrays;
}

TensorMap burnish_arrays::tensors() const {
  TensorMap by_name;
  for (const Entry& entry : entries) by_name.emplace(entry.name, entry.contents());
  return by_name;
}

int burnish_arrays_create(burnish_arrays** arrays) {
  return c::made(arrays, "arrays", [] { return burnish_arrays(); });
}

int burnish_arrays_set(burnish_arrays* arrays, const char* name, const char* dtype, int rank, const int64_t* shape,
                       const void* elements, size_t bytes) {
  return c::guarded([&] {
    std::vector<Entry>& entries = given(arrays, "arrays")->entries;
    const Type type{dtype_named(given(dtype, "dtype")), shape_from(rank, shape)};
    require_size(given(name, "name"), type, elements, bytes);
    Entry entry = Entry::of(name, copy_of(elements, type));
    const auto found = std::ranges::find(entries, entry.name, &Entry::name);
    (found == entries.end() ? entries.emplace_back() : *found) = std::move(entry);
    arrays->texts.erase(name);
  });
}

int burnish_arrays_set_texts(burnish_arrays* arrays, const char* name, const char* const* texts, size_t count) {
  return c::guarded([&] {
    std::vector<std::string> rows(count);
    for (size_t i = 0; i < count; ++i) rows[i] = given(given(texts, "texts")[i], "texts");
    given(arrays, "arrays")->texts[given(name, "name")] = std::move(rows);
    std::erase_if(arrays->entries, [&](const Entry& entry) { return entry.name == name; });
  });
}

int burnish_arrays_count(const burnish_arrays* arrays, size_t* count) {
  return c::guarded([&] { *given(count, "count") = given(arrays, "arrays")->entries.size(); });
}

int burnish_arrays_describe(const burnish_arrays* arrays, size_t index, const char** name, const char** dtype,
                            int* rank, const int64_t** shape) {
  return c::guarded([&] {
    const std::vector<Entry>& entries = given(arrays, "arrays")->entries;
    if (index >= entries.size()) reject("there is no array at index {}, as there are {}", index, entries.size());
    const Entry& entry = entries[index];
    *given(name, "name") = entry.name.c_str();
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal
    *given(dtype, "dtype") = name_of(entry.dtype).data();
    *given(rank, "rank") = entry.shape ? static_cast<int>(entry.shape->size()) : -1;
    *given(shape, "shape") = entry.shape ? entry.shape->data() : nullptr;
  });
}

int burnish_arrays_read(const burnish_arrays* arrays, const char* name, const char* dtype, void* elements,
                        size_t bytes) {
  return c::guarded([&] {
    const std::vector<Entry>& entries = given(arrays, "arrays")->entries;
    const auto found = std::ranges::find(entries, std::string_view(given(name, "name")), &Entry::name);
    if (found == entries.end()) reject("there is no array named '{}'; burnish_arrays_describe gives the names", name);
    const Tensor& stored = found->contents();
    const Type type{dtype_named(given(dtype, "dtype")), stored.shape()};
    require_size(name, type, elements, bytes);
    const Tensor converted = stored.dtype() == type.dtype ? stored : stored.astype(type.dtype);
    if (bytes > 0) std::memcpy(elements, converted.data(), bytes);
  });
}

void burnish_arrays_free(burnish_arrays* arrays) { delete arrays; }
