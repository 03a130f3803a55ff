#include "onnx/call.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.h"
#include "onnx/tracer.h"

namespace burnish::importer {

Call Call::with_inputs(Items inputs) const {
  Call changed(node_, tracer_);
  changed.inputs_ = std::move(inputs);
  return changed;
}

const Item& Call::item(size_t position) const {
  static const Item nothing;
  if (inputs_) return position < input_count() ? (*inputs_)[position] : nothing;
  return position < input_count() && node_.inputs[position] ? tracer_.item(node_.inputs[position]) : nothing;
}

const ir::Value& Call::operator[](size_t position) const {
  const Item& input = item(position);
  if (!input.tensor) reject("input {} is {}", position, input ? "a sequence, but must be a tensor" : "missing");
  return input.tensor;
}

const ir::Values& Call::sequence(size_t position) const {
  const Item& input = item(position);
  if (!input.sequence) reject("input {} is {}", position, input ? "a tensor, but must be a sequence" : "missing");
  return *input.sequence;
}

const ir::Value& Call::with_rank(size_t position, int64_t rank) const {
  const ir::Value& input = (*this)[position];
  if (input.rank() != rank) reject("input {} is {}, but must have {} axes", position, to_string(input.type()), rank);
  return input;
}

const ir::Value& Call::with_least_rank(size_t position, int64_t rank) const {
  const ir::Value& input = (*this)[position];
  if (input.rank() < rank) reject("input {} is {}, but needs {} axes or more", position, to_string(input.type()), rank);
  return input;
}

ir::Values Call::tensors(size_t first) const {
  ir::Values values;
  for (size_t i = first; i < input_count(); ++i) values.push_back((*this)[i]);
  return values;
}

Array Call::read(const ir::Value& value) const { return tracer_.read(value); }
Axes Call::read_ints(size_t position) const { return read_list(position).to_vector<int64_t>(); }
std::vector<double> Call::read_floats(size_t position) const { return read_list(position).to_vector<double>(); }

Array Call::read_list(size_t position) const {
  constexpr int64_t kLongest = int64_t{1} << 20;
  const ir::Value& input = (*this)[position];
  if (input.size() > kLongest) {
    reject("input {} is {}, but a list of lengths or axes has at most {} numbers", position, to_string(input.type()),
           kLongest);
  }
  return read(input);
}

Array Call::read_single(size_t position) const {
  const ir::Value& input = (*this)[position];
  if (input.size() != 1) reject("input {} is {}, but must be one number", position, to_string(input.type()));
  return read(input);
}

int64_t Call::read_int(size_t position, std::optional<int64_t> fallback) const {
  return fallback && !has_input(position) ? *fallback : read_single(position).get<int64_t>(0);
}

double Call::read_float(size_t position, std::optional<double> fallback) const {
  return fallback && !has_input(position) ? *fallback : read_single(position).get<double>(0);
}

std::optional<Axes> Call::ints_from(std::string_view name, size_t position) const {
  if (has_input(position)) return read_ints(position);
  return has(name) ? std::optional(get_ints(name)) : std::nullopt;
}

void Call::count_parts(int64_t parts, int64_t size) const { tracer_.count_parts(parts, size); }

const Attribute* Call::find(std::string_view name) const {
  const auto found = std::ranges::find(node_.attributes, name, &Attribute::name);
  return found == node_.attributes.end() ? nullptr : &*found;
}

template <class T>
T Call::get(std::string_view name, std::optional<T> fallback, std::string_view kind) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr && fallback) return *std::move(fallback);
  if (attribute == nullptr) reject("the attribute '{}' is missing", name);
  if (!std::holds_alternative<T>(attribute->value)) reject("the attribute '{}' must be {}", name, kind);
  return std::get<T>(attribute->value);
}

int64_t Call::get_int(std::string_view name, std::optional<int64_t> fallback) const {
  return get(name, fallback, "an integer");
}

int64_t Call::get_count(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t count = get_int(name, fallback);
  if (count < 1 || count > INT32_MAX) reject("the attribute '{}' must be a positive count, not {}", name, count);
  return count;
}

double Call::get_float(std::string_view name, std::optional<double> fallback) const {
  return get(name, fallback, "a float");
}

std::string Call::get_string(std::string_view name, std::optional<std::string> fallback) const {
  return get(name, std::move(fallback), "a string");
}

Axes Call::get_ints(std::string_view name, std::optional<Axes> fallback) const {
  return get(name, std::move(fallback), "a list of integers");
}

std::vector<double> Call::get_floats(std::string_view name, std::optional<std::vector<double>> fallback) const {
  return get(name, std::move(fallback), "a list of floats");
}

std::vector<std::string> Call::get_strings(std::string_view name,
                                           std::optional<std::vector<std::string>> fallback) const {
  return get(name, std::move(fallback), "a list of strings");
}

Array Call::get_tensor(std::string_view name) const { return get<Array>(name, {}, "a tensor"); }
const GraphDef& Call::get_graph(std::string_view name) const { return *get<GraphPtr>(name, {}, "a graph"); }

DType Call::get_dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && get_int(name, 0) == 0 ? *fallback : dtype_from_onnx(get_int(name));
}

std::string_view Call::get_choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string given = get_string(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) {
    reject("the attribute '{}' is '{}', but must be one of: {}", name, given,
           fmt::join(choices.begin(), choices.end(), ", "));
  }
  return *found;
}

}  // namespace burnish::importer
