#include "graph/leaves.h"

#include <numeric>
#include <utility>

#include "core/errors.h"
#include "core/strings.h"
#include "graph/views.h"

namespace burnish::ir {

// Small constants are the same if their bytes are; large ones only if they share memory.
std::string Constant::attributes() const {
  constexpr size_t kComparedBytes = 64;
  std::string text = to_string(value.type());
  if (value.bytes() > kComparedBytes) return fmt::format("{}@{}", text, fmt::ptr(value.data()));
  if (value.size() == 1 && value.dtype() == DType::Float32) return fmt::format("{}={}", text, *value.data<float>());
  text += '#';
  for (size_t i = 0; i < value.bytes(); ++i) text += fmt::format("{:02x}", value.data<uint8_t>()[i]);
  return text;
}

Value parameter(Type type, std::string label) { return make<Parameter>({}, std::move(type), std::move(label)); }

Values parameters(const Types& types) {
  Values values;
  values.reserve(types.size());
  for (const Type& type : types) values.push_back(parameter(type));
  return values;
}

// Folding copies pointers to a constant's strings into results that outlive it, so their text is kept for good.
Value constant(Array value) {
  if (value.dtype() == DType::String) {
    const Array given = std::exchange(value, Array::uninitialized(value.type()));
    for (int64_t i = 0; i < value.size(); ++i)
      value.data<const std::string*>()[i] = interned_string(given.string_at(i));
  }
  return make<Constant>({}, std::move(value));
}

Value scalar(double value, DType dtype) { return constant(Array::scalar(value, dtype)); }
Value full(const Type& type, double value) { return broadcast_to(scalar(value, type.dtype), type.shape); }

Value iota(int64_t length) {
  const Array values = Array::uninitialized({DType::Int64, {length}});
  std::iota(values.data<int64_t>(), values.data<int64_t>() + length, 0);
  return constant(values);
}

std::optional<double> uniform_value(const Value& value) {
  const Value* source = &value;
  while (source->made_by<View>() != nullptr) source = &source->input(0);
  const auto* leaf = source->made_by<Constant>();
  if (leaf == nullptr || leaf->value.size() != 1 || is_complex(value.dtype()) || value.dtype() == DType::String)
    return std::nullopt;
  return leaf->value.get<double>(0);
}

}  // namespace burnish::ir
