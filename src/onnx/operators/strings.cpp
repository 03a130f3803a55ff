#include "onnx/operators/strings.h"

#include <bit>
#include <charconv>
#include <unordered_map>

#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"

namespace burnish::importer {
namespace {

template <class Number>
bool parses_as(std::string_view text, Number& number) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

void parse_element(const Arrays& inputs, const Array& output, int64_t i) {
  const std::string_view text = inputs[0].string_at(i);
  if (int64_t whole = 0; is_integer(output.dtype()) && parses_as(text, whole)) return output.set(i, whole);
  if (uint64_t whole = 0; is_integer(output.dtype()) && parses_as(text, whole)) return output.set(i, whole);
  double number = 0;
  if (!parses_as(text, number)) reject("the string {:?} is not a number", text.substr(0, 40));
  output.set(i, number);
}

// Floats have the eight digits that ONNX Runtime gives them.
void print_element(const Arrays& inputs, const Array& output, int64_t i) {
  const Array& x = inputs[0];
  if (kind_of(x.dtype()) == Kind::Signed) return output.set_string(i, std::to_string(x.get<int64_t>(i)));
  if (!is_float(x.dtype())) return output.set_string(i, std::to_string(x.get<uint64_t>(i)));
  const auto number = x.get<double>(i);
  if (std::isinf(number)) return output.set_string(i, number > 0 ? "INF" : "-INF");
  output.set_string(i, std::isnan(number) ? "NaN" : fmt::format("{:.8g}", number));
}

// Equal for equal elements.
std::string key_at(const Array& array, int64_t i, bool as_float) {
  if (array.dtype() == DType::String) return std::string(array.string_at(i));
  if (!as_float) return std::to_string(array.get<int64_t>(i));
  const double number = array.get<double>(i) + 0.0;  // which has no negative zero
  return std::isnan(number) ? "" : std::to_string(std::bit_cast<int64_t>(number));
}

}  // namespace

Value string_constant(const std::vector<std::string>& texts) { return constant(Array::of_strings(texts)); }

Value cast_strings(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(x.dtype()) || is_complex(dtype)) reject("it cannot cast {} to {}", x.dtype(), dtype);
  if (dtype == DType::String) return run_on_elements("PrintNumbers", {x}, dtype, print_element);
  return run_on_elements("ParseNumbers", {x}, dtype, parse_element);
}

Value equal_strings(const Value& a, const Value& b) {
  return run_on_elements("CompareStrings", {a, b}, DType::Bool, [](const Arrays& x, const Array& y, int64_t i) {
    y.set<int64_t>(i, x[0].string_at(i) == x[1].string_at(i) ? 1 : 0);
  });
}

Value select_strings(const Value& condition, const Value& a, const Value& b) {
  return run_on_elements("SelectStrings", {condition, a, b}, DType::String,
                         [](const Arrays& x, const Array& y, int64_t i) {
                           y.set_string(i, x[x[0].get<int64_t>(i) != 0 ? 1 : 2].string_at(i));
                         });
}

Value positions_among(const Value& x, const Array& keys) {
  if ((x.dtype() == DType::String) != (keys.dtype() == DType::String)) {
    reject("its input is {}, but its keys are {}", x.dtype(), keys.dtype());
  }
  const bool as_float = is_float(keys.dtype());
  std::unordered_map<std::string, int64_t> positions;
  for (int64_t i = 0; i < keys.size(); ++i) positions[key_at(keys, i, as_float)] = i;
  const auto find = [positions = std::move(positions), as_float, absent = keys.size()](const Arrays& inputs,
                                                                                       const Array& y, int64_t i) {
    const auto found = positions.find(key_at(inputs[0], i, as_float));
    y.set(i, found != positions.end() ? found->second : absent);
  };
  return run_on_elements("FindKeys", {x}, DType::Int64, find);
}

}  // namespace burnish::importer
