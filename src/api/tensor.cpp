#include "burnish/tensor.h"

#include <mutex>

#include "api/access.h"
#include "api/computation.h"
#include "api/resident.h"
#include "api/transform_scope.h"
#include "core/device.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "runtime/transfer.h"

namespace burnish {

using detail::Access;

namespace {

void require_numbers(DType dtype) {
  if (dtype == DType::String) reject("strings have no bytes to share; use Tensor::of_strings and to_strings");
}

}  // namespace

struct Tensor::State {
  explicit State(ir::Value made) : type(made.type()), value(std::move(made)), contents(api::array_in_leaf(value)) {}

  // Call with the mutex held.
  void forget_history_if_free() {
    if (contents && transform.expired() && !api::array_in_leaf(value)) value = api::leaf_of(contents);
  }

  // Call once it is computed.
  const Array& on_host() {
    if (contents.device() == nullptr) return contents;
    const std::scoped_lock lock(mutex);
    if (!downloaded) downloaded = runtime::to_host(contents);
    return downloaded;
  }

  const Type type;
  const std::weak_ptr<void> transform = api::TransformScope::outermost();
  std::mutex mutex;
  ir::Value value;
  Array contents;  // absent until computed, and never replaced
  Array downloaded;
};

namespace api {

Tensor tensor_of(const ir::Value& value) { return Access::tensor(std::make_shared<Access::TensorState>(value)); }
Tensor tensor_of(const Array& array) { return tensor_of(leaf_of(array)); }

Tensors tensors_of(const ir::Values& values) {
  Tensors tensors;
  tensors.reserve(values.size());
  for (const ir::Value& value : values) tensors.push_back(tensor_of(value));
  return tensors;
}

ir::Value value_of(const Tensor& tensor) {
  auto& state = Access::state(tensor);
  const std::scoped_lock lock(state.mutex);
  state.forget_history_if_free();
  return state.value;
}

ir::Values values_of(const Tensors& tensors) {
  ir::Values values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.push_back(value_of(tensor));
  return values;
}

Array array_of(const Tensor& tensor) { return arrays_of({tensor})[0]; }

Arrays arrays_of(const Tensors& tensors) {
  Arrays arrays = arrays_in_place(tensors);
  for (size_t i = 0; i < tensors.size(); ++i) arrays[i] = Access::state(tensors[i]).on_host();
  return arrays;
}

Arrays arrays_in_place(const Tensors& tensors) {
  compute(tensors);
  Arrays arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) arrays.push_back(Access::state(tensor).contents);
  return arrays;
}

}  // namespace api

void compute(const Tensors& tensors) {
  Tensors pending;
  std::ranges::remove_copy_if(tensors, std::back_inserter(pending), &Tensor::is_computed);
  const Arrays contents = api::contents_of(api::values_of(pending));
  for (size_t i = 0; i < pending.size(); ++i) {
    auto& state = Access::state(pending[i]);
    const std::scoped_lock lock(state.mutex);
    if (!state.contents) state.contents = contents[i];  // another thread may have got there first
    state.forget_history_if_free();
  }
}

Tensor::Tensor() : Tensor(scalar(0)) {}

Tensor Tensor::of_strings(const Shape& shape, const std::vector<std::string>& texts) {
  return api::tensor_of(Array::of_strings(texts).reshaped(shape));
}

std::vector<std::string> Tensor::to_strings() const {
  if (dtype() != DType::String) reject("{} holds no strings", to_string(state_->type));
  const Array array = api::array_of(*this);
  std::vector<std::string> texts(array.size());
  for (int64_t i = 0; i < array.size(); ++i) texts[i] = array.string_at(i);
  return texts;
}

Tensor Tensor::full(const Shape& shape, double value, DType dtype) {
  const Array element = Array::scalar(value, dtype);
  return copy(element.data(), shape, dtype, Axes(shape.size(), 0));
}

Tensor Tensor::copy(const void* data, const Shape& shape, DType dtype, const Axes& strides) {
  require_numbers(dtype);
  const Array array = Array::uninitialized({dtype, shape});
  if (!strides.empty() && strides.size() != shape.size()) {
    reject("the strides {} do not go with the shape {}", to_string(strides), to_string(shape));
  }
  if (array.size() == 0) return api::tensor_of(array);
  if (data == nullptr) reject("a tensor of {} cannot be made from a null pointer", to_string(array.type()));
  if (strides.empty()) {
    std::memcpy(array.data(), data, array.bytes());
  } else {
    StridedCopy(Layout::dense(shape), {shape, strides}, size_of(dtype))(array.data(), data);
  }
  return api::tensor_of(array);
}

Tensor Tensor::wrap(const void* data, const Shape& shape, DType dtype, std::shared_ptr<const void> owner) {
  require_numbers(dtype);
  const Type type{dtype, shape};
  if ((data == nullptr && type.size() > 0) || reinterpret_cast<uintptr_t>(data) % size_of(real_of(dtype)) != 0) {
    reject("memory that is null or not aligned for {} cannot be shared; use Tensor::copy", dtype);
  }
  return api::tensor_of(Array(type, std::shared_ptr<void>(std::move(owner), const_cast<void*>(data))));
}

DType Tensor::dtype() const { return state_->type.dtype; }
const Shape& Tensor::shape() const { return state_->type.shape; }
int64_t Tensor::size() const { return state_->type.size(); }

bool Tensor::is_computed() const {
  const std::scoped_lock lock(state_->mutex);
  return static_cast<bool>(state_->contents);
}

const void* Tensor::data() const {
  require_numbers(dtype());
  if (!is_computed()) compute({*this});
  return state_->on_host().data();
}

std::string Tensor::device() const {
  const Device* home = is_computed() ? state_->contents.device() : api::device_behind({api::value_of(*this)});
  return home != nullptr ? std::string(home->name()) : "cpu";
}

Tensor Tensor::to(const std::string& device) const {
  const Device* home = runtime::device_of({device});
  if (home != nullptr && dtype() == DType::String) reject("a GPU cannot hold strings");
  // A copy would cut the history that a transform needs.
  if (api::TransformScope::is_active()) return *this;
  return api::tensor_of(runtime::to_device(api::arrays_in_place({*this})[0], home));
}

int64_t Tensor::position_of(const Axes& index) const {
  if (index.size() != shape().size()) {
    reject("the index {} does not have one entry for each axis of {}", to_string(index), to_string(shape()));
  }
  int64_t position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    position = position * shape()[axis] + ir::checked_index(index[axis], shape()[axis]);
  }
  return position;
}

int64_t Tensor::only_position() const {
  if (size() != 1) reject("{} is not one number; use at() or to_vector()", to_string(state_->type));
  return 0;
}

void Tensor::read(int64_t first, int64_t count, DType as, void* elements) const {
  const auto* start = static_cast<const std::byte*>(data()) + first * size_of(dtype());
  Array::borrow({as, {count}}, elements).assign(Array::borrow({dtype(), {count}}, start));
}

Tensor Tensor::with(const Axes& index, double value) const {
  const Array chosen = Array::zeros({DType::Bool, shape()});
  chosen.set(position_of(index), int64_t{1});
  return api::tensor_of(ir::select(ir::constant(chosen), value, api::value_of(*this)));
}

Tensor Tensor::reshape(const Shape& lengths) const {
  const ir::Value value = api::value_of(*this);
  const ir::Value reshaped = ir::reshape(value, lengths);
  const Array leaf = api::array_in_leaf(value);
  return leaf ? api::tensor_of(leaf.reshaped(reshaped.shape())) : api::tensor_of(reshaped);
}

Tensor Tensor::astype(DType to) const { return api::tensor_of(ir::convert(api::value_of(*this), to)); }

}  // namespace burnish
