#include "tensors.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <list>
#include <optional>

#include "burnish/tensor.h"

namespace burnish::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;
using HostArray = nb::ndarray<nb::ro, nb::device::cpu>;

struct Pairing {
  DType dtype;
  Code code;
};

constexpr auto kPairings = std::to_array<Pairing>({
    {DType::Bool, Code::Bool},
    {DType::Int8, Code::Int},
    {DType::Int16, Code::Int},
    {DType::Int32, Code::Int},
    {DType::Int64, Code::Int},
    {DType::UInt8, Code::UInt},
    {DType::UInt16, Code::UInt},
    {DType::UInt32, Code::UInt},
    {DType::UInt64, Code::UInt},
    {DType::Float16, Code::Float},
    {DType::Float32, Code::Float},
    {DType::Float64, Code::Float},
    {DType::Complex64, Code::Complex},
    {DType::Complex128, Code::Complex},
    {DType::BFloat16, Code::Bfloat},
});

nb::dlpack::dtype described(DType dtype, Code code) {
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_in(const HostArray& array) {
  for (const auto& [dtype, code] : kPairings) {
    if (described(dtype, code) == array.dtype()) return dtype;
  }
  throw InputError("its element type is not one that burnish has; convert it to float32");
}

// NumPy has no bfloat16 and nothing narrower, so those go as unsigned integers of their width.
nb::dlpack::dtype numpy_carrier(DType wanted) {
  for (const auto& [dtype, code] : kPairings) {
    if (dtype == wanted && code != Code::Bfloat) return described(dtype, code);
  }
  return described(wanted, Code::UInt);
}

DType dtype_named(std::string_view name, size_t width) {
  for (auto code = 0; code <= static_cast<int>(DType::Float6E3M2); ++code) {
    if (const auto dtype = static_cast<DType>(code); name_of(dtype) == name && size_of(dtype) == width) return dtype;
  }
  throw InputError("its element type " + std::string(name) + " is not one that burnish has; convert it to float32");
}

Tensor from_array(const HostArray& array, std::string_view name) {
  const DType dtype = name.empty() ? dtype_in(array) : dtype_named(name, array.itemsize());
  const Shape shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  if (array.size() == 0) return Tensor::full(shape, 0, dtype);
  const Axes strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
  bool shareable = reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() == 0;
  int64_t dense_stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; dense_stride *= shape[axis]) {
    shareable = shareable && (shape[axis] == 1 || strides[axis] == dense_stride);
  }
  if (!shareable) return Tensor::copy(array.data(), shape, dtype, strides);
  return Tensor::wrap(array.data(), shape, dtype, std::make_shared<HostArray>(array));
}

nb::ndarray<nb::numpy> to_numpy(const Tensor& tensor) {
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  void* data = const_cast<void*>(tensor.data());
  return {data, shape.size(), shape.data(), nb::find(tensor), nullptr, numpy_carrier(tensor.dtype())};
}

// Strings cross as bytes, since a model's need not be valid UTF-8.
Tensor from_strings(const Shape& shape, const std::vector<nb::bytes>& elements) {
  std::vector<std::string> texts;
  texts.reserve(elements.size());
  for (const nb::bytes& element : elements) texts.emplace_back(element.c_str(), element.size());
  return Tensor::of_strings(shape, texts);
}

nb::list to_strings(const Tensor& tensor) {
  nb::list elements;
  for (const std::string& text : tensor.to_strings()) elements.append(nb::bytes(text.data(), text.size()));
  return elements;
}

// By their format in Python's buffer protocol.
constexpr auto kCommonTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"f", DType::Float32},
    {"l", DType::Int64},
    {"i", DType::Int32},
    {"d", DType::Float64},
    {"B", DType::UInt8},
    {"?", DType::Bool},
});

class BorrowedArray {
 public:
  explicit BorrowedArray(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) PyErr_Clear();
  }
  BorrowedArray(const BorrowedArray&) = delete;
  BorrowedArray& operator=(const BorrowedArray&) = delete;
  ~BorrowedArray() { PyBuffer_Release(&view_); }

  // Absent unless it is dense, aligned and of a common type.
  std::optional<Tensor> tensor() const {
    if (view_.obj == nullptr || view_.len == 0 || reinterpret_cast<uintptr_t>(view_.buf) % view_.itemsize != 0)
      return {};
    for (const auto& [format, dtype] : kCommonTypes) {
      if (format == view_.format && std::cmp_equal(size_of(dtype), view_.itemsize))
        return Tensor::wrap(view_.buf, Shape(view_.shape, view_.shape + view_.ndim), dtype);
    }
    return {};
  }

 private:
  Py_buffer view_{};
};

}  // namespace

nb::object run_on_common_arrays(const Model& model, nb::handle inputs, nb::handle array_type, nb::handle convert) {
  if (!PyDict_CheckExact(inputs.ptr())) return nb::none();
  std::list<BorrowedArray> borrowed;
  TensorMap tensors;
  for (const auto [name, array] : nb::borrow<nb::dict>(inputs)) {
    std::string_view text;
    if (!array.type().is(array_type) || !nb::try_cast(name, text)) return nb::none();
    const std::optional<Tensor> tensor = borrowed.emplace_back(array).tensor();
    if (!tensor) return nb::none();
    tensors.emplace(text, *tensor);
  }
  std::vector<std::string> names;
  {
    const nb::gil_scoped_release release;
    tensors = model.run(tensors);
    if (tensors.size() == 1) {
      names.push_back(tensors.begin()->first);
    } else {
      for (const auto& port : model.info().outputs) names.push_back(port.name);
    }
  }
  nb::dict outputs;
  for (const std::string& name : names) {
    const nb::object tensor = nb::cast(tensors.at(name), nb::rv_policy::copy);
    const auto& held = nb::cast<const Tensor&>(tensor);
    const bool is_common =
        std::ranges::count(kCommonTypes, held.dtype(), &std::pair<std::string_view, DType>::second) > 0;
    outputs[nb::cast(std::string_view(name))] = is_common ? nb::cast(to_numpy(held)) : convert(tensor);
  }
  return outputs;
}

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_static("from_array", from_array)
      .def_static("from_strings", from_strings)
      .def("to_numpy", to_numpy)
      .def("to_strings", to_strings)
      .def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return name_of(tensor.dtype()); });
}

}  // namespace burnish::python
